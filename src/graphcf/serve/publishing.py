"""Replacing the live model in one step."""

import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from graphcf.data.ids import Vocabulary
from graphcf.data.units import day_text
from graphcf.errors import UserError
from graphcf.output import as_path, write_text
from graphcf.runs.folder import RunFolder
from graphcf.scoring.migration import FORMAT
from graphcf.scoring.offering import Rules
from graphcf.scoring.store import VERSION, SavedModel
from graphcf.serve.offers import Offers, checked_rules, listed
from graphcf.serve.recommender import Recommender, load

_LOCK = ".publishing.lock"
_LEAST_SHARE = 0.75  # of the live model's users, items and pairs


def publish(
    run: str | Path,
    folder: str | Path | None = None,
    *,
    force: bool = False,
    back: bool = False,
    items: Any = None,
    block: Any = None,
    where: Mapping[str, Any] | None = None,
    most_per: Mapping[str, int] | None = None,
) -> Rules:
    """Copy a run's model into the folder, then make it the one that `graphcf.load` opens there.

    A model that looks trained on a broken export is refused, unless by `force`. The one that it
    replaces is kept, and `publish(folder, back=True)` makes the two change places.

    `items` is today's catalogue. `block`, `where` and `most_per` are the rules for every list. One
    that is None stays as the live model has it, and an empty one is cleared. Returns the rules.
    """
    rules = {"block": block, "where": where, "most_per": most_per}
    if back and any(each is not None for each in (items, *rules.values())):
        raise UserError("Going back takes no catalogue or rules. Publish those afterwards.")
    if back == (folder is not None):
        raise UserError("Give a run and a folder to publish it in, or to go back, just the folder.")
    place = as_path("The folder to publish in", run if back else folder)
    try:
        _require_ours(place)
        if back:
            return _go_back(place)
        model = load(run)
        model.warm_up()
        return _replace(model if items is None else model.with_items(items), place, force, rules)
    except OSError as error:
        raise UserError(f"Cannot publish in {place}: {error.strerror}.") from error


def _replace(model: Recommender, folder: Path, force: bool, rules: dict[str, Any]) -> Rules:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        before, live = _manifest(folder), None
        with suppress(UserError):  # Any model is better than a damaged one.
            live = SavedModel.read(folder)
        if live and not force and (losses := list(_losses(model.saved, live))):
            raise UserError(
                f"The new model {' and '.join(losses)}, so its log may be incomplete. The live "
                "model stays. To replace it all the same, add --force."
            )
        saved = _with_rules(model, (live or model.saved).offering.rules, rules)
        # A plain model's files give way to a version of their own.
        previous = (before.get("live") or _added(live, folder)) if live else before.get("previous")
        _name(folder, version := _added(saved, folder), previous)
        for each in folder.iterdir():
            is_old = _is_leftover(each) or each.name in before.get("crc32", ())
            if is_old and each.name not in (_LOCK, version, previous):
                shutil.rmtree(each) if each.is_dir() else each.unlink(missing_ok=True)
    return saved.offering.rules


def _with_rules(model: Recommender, kept: Rules, given: dict[str, Any]) -> SavedModel:
    block, saved = given["block"], model.saved
    block = (
        None
        if block is None
        else listed(block, Vocabulary(saved.item_ids), model.reading["encoding"])
    )
    new = checked_rules(block, given["where"], given["most_per"])
    rules = replace(kept, **{name: getattr(new, name) for name in given if given[name] is not None})
    saved = replace(saved, offering=replace(saved.offering, rules=rules))
    bias = Offers(saved).offer().bias  # It refuses a column or value that the catalogue lacks.
    if bias is not None and not (bias == 0).any():
        raise UserError(f"These rules leave no item to offer: {rules}.")
    return saved


def _go_back(folder: Path) -> Rules:
    if not _manifest(folder).get("previous"):
        raise UserError(f"{folder} holds no previous model to go back to.")
    with FileLock(folder / _LOCK):
        manifest = _manifest(folder)
        previous = SavedModel.read(folder / manifest["previous"])
        _name(folder, manifest["previous"], manifest["live"])
    return previous.offering.rules


def _losses(new: SavedModel, live: SavedModel) -> Iterator[str]:
    """What a truncated export would have cost the new model."""
    now, before = ((*each.scorer.train.shape, each.wanted.nnz) for each in (new, live))
    for name, ours, theirs in zip(("users", "items", "pairs"), now, before, strict=True):
        if ours < _LEAST_SHARE * theirs:
            yield f"has {ours:,} {name} against the live one's {theirs:,}"
    offered, before_offered = (each.offering.catalogue for each in (new, live))
    if offered and before_offered and len(offered.ids) < _LEAST_SHARE * len(before_offered.ids):
        yield f"has a catalogue of {len(offered.ids):,} items against {len(before_offered.ids):,}"
    ends, live_ends = new.reading.until, live.reading.until
    if live_ends is not None and ends is None:
        yield "has no dates, unlike the live one"
    elif live_ends is not None and ends is not None and int(ends) < int(live_ends):
        yield f"ends on {day_text(ends)}, before the live one's {day_text(live_ends)}"


def _added(model: SavedModel, folder: Path) -> str:
    version = f"version-{secrets.token_hex(6)}"
    model.write(folder / version)
    SavedModel.read(folder / version)
    return version


def _name(folder: Path, live: str, previous: str | None) -> None:
    manifest = {"format": FORMAT, "live": live, "previous": previous}
    write_text(folder / "manifest.json", json.dumps(manifest))


def _require_ours(folder: Path) -> None:
    parent = RunFolder(folder.resolve().parent)
    if RunFolder(folder).is_started or (parent.is_started and parent.model == folder.resolve()):
        raise UserError(f"{folder} belongs to a run, which keeps its model. Choose another.")
    files = list(folder.iterdir()) if folder.exists() else []
    if files and not (
        {"live", "crc32"} & _manifest(folder).keys() or any(map(_is_leftover, files))
    ):
        raise UserError(f"{folder} holds other files and no model. Choose another folder.")


def _manifest(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / "manifest.json").read_bytes()))
    return {}


def _is_leftover(path: Path) -> bool:
    """A version, the lock, or a draft that a killed publisher left."""
    name = path.name.lstrip(".")
    is_draft = name.endswith(".part") and name.startswith(("version-", "manifest.json."))
    return is_draft or path.name == _LOCK or bool(VERSION.fullmatch(path.name))
