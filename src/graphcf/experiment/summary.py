"""What a job, or a sweep, prints at its end."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from graphcf.runs.folder import RunFolder
from graphcf.runs.locks import is_busy
lazy from graphcf.serve.recommender import load

_COLUMNS = ("recall@10", "ndcg@10", "recall@20", "ndcg@20", "coverage@20")
_MOST_EASE_ITEMS = 20_000  # 1.6 GB
_JOB_COLUMNS = ("recall@20", "ndcg@20")
_MANY_REPEATS = 0.1
BASELINES = {
    "popularity": "popularity",
    "recent": "recent best-sellers",
    "buy_again": "buy it again",
}


def caveats(result: dict[str, Any]) -> list[str]:
    split, found = result.get("split", {}), []
    if split.get("repeats", 0) >= _MANY_REPEATS and not split["rebuys"]:
        found.append(
            f"{split['repeats']:.0%} of this log's purchases repeat an earlier one, and lists "
            "never offer those. If they should, set data.rebuys=true."
        )
    if not result["test"]:
        return [*found, "There are no test scores: no pair was held out, or none could be."]
    is_hopeless = not any(result[name]["recall@50"] for name in ("test", "popularity"))
    if (loss := _loss(result)) and result["model"] != "popularity" and not is_hopeless:
        found.append(f"{result['model']} {loss[1]} {_advice(result, loss[0])}")
    return found


def _loss(scores: dict[str, Any]) -> tuple[str, str] | None:
    """The best baseline and a sentence on it, unless the model beats it."""
    best = max(filter(scores.get, BASELINES), key=lambda name: scores[name]["ndcg@20"])
    ours, theirs = scores["test"]["ndcg@20"], scores[best]["ndcg@20"]
    text = (
        f"does not beat {BASELINES[best]} on this data (NDCG@20 {ours:.4f} against {theirs:.4f})."
    )
    return None if ours > theirs else (best, text)


def _advice(result: dict[str, Any], baseline: str) -> str:
    if result["data"]["train"] < 2 * result["data"]["users"]:
        return "Most users have too few items to learn from: try a longer log, or best-sellers."
    if result["blend"]:
        return "That simple list serves as well here."
    if baseline != "popularity":
        return "Try model=blend, which also knows dates and repeats."
    others = ["ease"] * (result["data"]["items"] <= _MOST_EASE_ITEMS) + ["gf_cf", "ncl"]
    return f"Try model={next(name for name in others if name != result['model'])} or graphcf tune."


def explanations(result: dict[str, Any]) -> Iterator[str]:
    """What a blend is made of, and what the test held."""
    for key, title in (("members", "Weights"), ("refit_members", "After the refit")):
        if weights := result.get(key):
            yield f"{title}: " + ", ".join(f"{name} {each:.2f}" for name, each in weights.items())
    if "net" in result:
        yield "A small net corrects their sum, since it won on held-out users."
    for name, reason in result.get("left_out", {}).items():
        yield f"Left out: {name} ({reason})"
    if not (split := result.get("split")) or not result["test"]:
        return
    held = {
        "last_span": f"the log's last {split.get('span')}, from {split.get('test_from')}",
        "leave_last_out": "each user's last item",
        "time": "the log's latest pairs",
        "given": "the given test part",
    }.get(split["kind"], "a random part of the pairs")
    yield f"Tested on {held}, for {split['scored_users']:,} users."
    if split["new_users"] or split["new_items"]:
        yield (
            f"New in the test: {split['new_users']:,} users, who are not scored, and "
            f"{split['new_items']:,} items, which count as misses."
        )
    if (new := result.get("new_items")) and new["chance"] < 1:
        yield (
            f"Ranked among themselves from the catalogue alone, {new['items']:,} new items have a "
            f"recall@20 of {new['recall@20']:.4f}, where chance has {new['chance']:.4f}."
        )


def _score_table(result: dict[str, Any], metrics: Sequence[str]) -> Table:
    columns = (Column(name, justify="right") for name in metrics)
    layout: dict[str, Any] = {"box": box.SIMPLE_HEAD, "padding": (0, 1, 0, 0), "show_edge": False}
    table = Table(Column(no_wrap=True), *columns, **layout)
    for part in filter(result.get, ("valid", "test", *BASELINES)):
        table.add_row(BASELINES.get(part, part), *(f"{result[part][n]:.4f}" for n in metrics))
    return table


def show_evaluation(scores: dict[str, Any], ks: Sequence[int]) -> None:
    console, counts = _console(), scores["data"]
    console.print(
        f"Scored {counts['users']:,} users. {counts['unknown_users']:,} more are unknown."
    )
    for k in ks or (10, 20):
        console.print(_score_table(scores, [f"{n}@{k}" for n in ("precision", "recall", "ndcg")]))
    if loss := _loss(scores):
        console.print(f"The model {loss[1]}", style="yellow", soft_wrap=True)


def show_run(run: RunFolder) -> None:
    console, result, folder = _console(), run.result(), run.path
    table = _score_table(result, _COLUMNS)
    epoch = f", epoch {result['best_epoch']}" if result["steps"] else ""
    seconds = result["seconds"]["train"]
    console.print(f"\n{result['model']} on {result['dataset']}{epoch}, trained in {seconds:.1f} s")
    for line in explanations(result):
        console.print(line, soft_wrap=True)
    if table.row_count:
        console.print(table)
    for caveat in caveats(result):
        console.print(caveat, style="yellow", soft_wrap=True)
    if result["dataset"] == "demo":
        _show_example(console, folder)
    with suppress(ValueError):
        folder = folder.relative_to(Path.cwd())
    saved = "refitted on all the data" if result["refitted"] else "as scored"
    command = f"graphcf recommend {shlex.quote(str(folder))} --out recs.csv"
    console.print(f"The model is saved {saved}. Next:\n{command}", soft_wrap=True)


def show_jobs(sweep: Path, own: list[RunFolder]) -> bool:
    """List the jobs in a sweep's folder, and the errors of its `own`. Say whether any finished."""
    table = Table(Column("job", overflow="fold"), *_JOB_COLUMNS, "seconds", box=box.SIMPLE_HEAD)
    jobs = {job for job in map(RunFolder, sweep.iterdir()) if job.is_started} | set(own)
    console, errors = _console(), []
    for job in sorted(jobs):
        if job in own and (error := failure(job)):
            errors.append(f"{job.path.name}: {error}")
            table.add_row(job.path.name, "failed")
        elif job.is_finished:
            result = job.result()
            test = result["test"]
            scores = [f"{test[name]:.4f}" if test else "" for name in _JOB_COLUMNS]
            table.add_row(job.path.name, *scores, f"{result['seconds']['train']:.1f}")
        else:
            table.add_row(job.path.name, "running" if is_busy(job.path) else "unfinished")
    console.print(f"\nTest scores of the jobs in {sweep}", soft_wrap=True)
    console.print(table)
    for error in errors:
        console.print(error, style="red", soft_wrap=True)
    return any(job.is_finished for job in jobs)


def failure(job: RunFolder) -> str | None:
    """Why a job failed. One that is running elsewhere has not."""
    if is_busy(job.path):
        return None
    if job.error_file.exists():
        return job.error_file.read_text()
    return None if job.is_finished else "It did not finish."


def _show_example(console: Console, folder: Path) -> None:
    recommender = load(folder)
    saved = recommender.saved
    bought = [saved.item_ids[item] for item in saved.history[[0]].indices]
    console.print(
        f"In this synthetic shop, {saved.user_ids[0]} bought {', '.join(bought)}. We recommend:"
    )
    for row in recommender.recommend(saved.user_ids[0], k=5).to_pylist():
        console.print(f"  {row['rank']}. {row['item']}")
    console.print()


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)
