import math
import os
import random
import statistics
from pathlib import Path

import pytest
from helpers import read_csv
from pytest import approx

from graphcf import UserError, compare
from graphcf.reports.latex import to_latex
from graphcf.reports.layout import grid, notes
from graphcf.reports.table import build_table


def test_five_seeds_are_paired_and_the_winner_is_named(add_run, tables, lines):
    baseline = [0.3, 0.1, 0.25, 0.2, 0.15]
    for seed, score in enumerate(baseline):
        add_run("lightgcn", seed, score)
        add_run("ncl", seed, score + 0.01 * (seed + 1))
    line = lines()["ncl"]
    assert (round(float(line["t"]), 3), round(float(line["p"]), 4)) == (4.243, 0.0132)
    assert (line["paired_by"], line["pairs"], line["best"]) == ("seed", "5", "True")
    assert float(line["gain"]) == approx(0.03 / 0.2)
    text = " ".join(notes(tables()[0]))
    assert "Best recall@20: NCL." in text and "t-tests, paired by seed" in text


def test_runs_on_different_splits_are_not_paired(add_run, tables):
    for seed in range(3):
        add_run("lightgcn", seed, 0.1, fingerprint="first")
        add_run("ncl", seed, 0.2 + seed / 100, fingerprint="second")
    both = tables("lightgcn")
    assert [table.split.title for table in both] == ["toy [first]", "toy [second]"]
    entries = [entry for table in both for entry in table.columns["recall@20"].values()]
    assert [(entry.gain, entry.verdict) for entry in entries] == [(None, None)] * 2


@pytest.mark.parametrize("case", range(5))
def test_random_studies_match_the_written_formulas(add_run, lines, case):
    draw = random.Random(case)
    scores = {model: [draw.uniform(0.05, 0.3) for _ in range(3)] for model in "abc"}
    jobs = [(model, seed) for model in scores for seed in range(3)]
    for model, seed in draw.sample(jobs, len(jobs)):
        add_run(model, seed, scores[model][seed], seconds=10.0 * seed)
    found = lines("a")
    p = {}
    for model in "bc":
        differences = [x - y for x, y in zip(scores[model], scores["a"], strict=True)]
        t = statistics.mean(differences) / statistics.stdev(differences) * math.sqrt(3)
        p[model] = 1 - abs(t) / math.sqrt(2 + t * t)
        assert float(found[model]["t"]) == approx(t)
        assert float(found[model]["mean"]) == approx(statistics.mean(scores[model]))
        assert float(found[model]["deviation"]) == approx(statistics.stdev(scores[model]))
        assert float(found[model]["train_seconds"]) == 10
    for model in "bc":
        assert float(found[model]["p_holm"]) == approx(min(1, max(2 * min(p.values()), p[model])))


def test_few_seeds_pair_by_user_on_the_mean_over_seeds(add_run, lines):
    add_run("lightgcn", users=[0.1] * 5, degrees=[1] * 5)
    add_run("ncl", 0, users=[0.12, 0.14, 0.16, 0.18, 0.20], degrees=[1] * 5)
    add_run("ncl", 1, users=[0.1] * 5, degrees=[1] * 5)
    line = lines()["ncl"]
    assert (line["paired_by"], line["pairs"], round(float(line["t"]), 3)) == ("user", "5", 4.243)


def test_models_that_ignore_the_seed_pair_by_user(add_run, lines):
    for seed in range(3):
        add_run("popularity", seed, users=[0.1] * 7)
        add_run("ease", seed, 0.101)
    assert lines()["ease"]["paired_by"] == "user"
    assert float(lines()["ease"]["p"]) > 0.5


def test_lower_is_better_for_gini(add_run, lines, tables):
    add_run("lightgcn", score=0.3)
    add_run("ncl", score=0.1)
    line = lines(metric="gini@20")["ncl"]
    assert (line["best"], float(line["gain"]), line["p"]) == ("True", approx(0.25), "")
    assert "Not tested" in notes(tables(metric="gini@20")[0])[-1]


def test_labels_show_only_the_settings_that_differ(add_run, lines):
    add_run("lightgcn", settings={"model.temperature": 5})
    add_run("ncl", settings={"model.encoder.depth": 10})
    add_run("ncl", settings={"model.encoder.depth": 2})
    add_run("rgcf", settings={"model.encoder.denoise": None})
    add_run("rgcf", settings={"model.encoder.denoise._target_": "graphcf.nn.Prune"})
    add_run("sgl", settings={"model.a.size": 1, "model.b.size": 1, "data.batch_size": 8})
    add_run("sgl", settings={"model.a.size": 2, "model.b.size": 2})
    assert list(lines()) == [
        "lightgcn",
        "sgl (batch_size=8, a.size=1, b.size=1)",
        "sgl (batch_size=4096, a.size=2, b.size=2)",
        *("rgcf (denoise=null)", "rgcf (denoise=Prune)", "ncl (depth=2)", "ncl (depth=10)"),
    ]


def test_hardware_and_the_path_to_equal_data_make_no_new_row(add_run, lines):
    add_run(seed=0)
    add_run(seed=1, settings={"trainer.devices": 2, "logger.name": "x", "data.path": "copy.csv"})
    assert lines()["ncl"]["seeds"] == "2"


def test_the_newest_run_of_a_seed_counts_once(add_run, lines):
    add_run(score=0.2)
    os.utime(add_run(score=0.3) / "result.json", (0, 0))
    line = lines()["ncl"]
    assert (line["seeds"], float(line["mean"]), line["deviation"]) == ("1", approx(0.2), "")


def test_the_baseline_row_is_chosen_on_validation_or_by_label(add_run, lines):
    add_run("buir", valid=0.9)
    add_run("lightgcn", score=0.3, valid=0.1, settings={"model.encoder.depth": 1})
    add_run("lightgcn", score=0.1, valid=0.3, settings={"model.encoder.depth": 2})
    assert lines()["buir"]["baseline"] == "lightgcn (depth=2)"
    assert lines("lightgcn (depth=1)")["buir"]["baseline"] == "lightgcn (depth=1)"


def test_validation_stands_in_for_a_missing_test_part(add_run, lines):
    add_run(score=None, valid=0.25)
    assert (lines()["ncl"]["part"], lines()["ncl"]["mean"]) == ("valid", "0.25")


def test_a_baseline_of_zero_gives_no_gain(add_run, lines):
    add_run("lightgcn", users=[0.0] * 7)
    add_run("ncl")
    assert lines()["ncl"]["gain"] == ""


def test_a_papers_order_names_and_marks(add_run, tables):
    for model, score in (("mine", 0.24), ("ncl", 0.2), ("lightgcn", 0.1), ("bpr_mf", 0.15)):
        add_run(model, score=score, settings={"trials": 20})
    (table,) = tables()
    _, *rows, lead = grid(table, ["recall@20"])
    assert [row[0].text for row in rows] == ["BPR-MF", "LightGCN", "NCL", "mine"]
    assert [(row[2].bold, row[2].underlined) for row in rows[1:]] == [(0, 0), (0, 1), (1, 0)]
    assert lead[2].text == "+20.0%" and r"\underline{0.2000}" in to_latex([table])
    assert "Each row is the best of 20 trials on validation." in notes(table)


def test_rows_that_differ_in_many_settings_get_numbers(add_run, splits):
    add_run(settings={"model.temperature": 0.123456})
    add_run()
    add_run("sgl", settings={"model.temperature": 1, "model.a": 1, "model.b": 1})
    add_run("sgl")
    assert [row.name for row in splits()[0].rows] == [
        *("SGL #1", "SGL #2", "NCL (temperature=0.1)", "NCL (temperature=0.123)")
    ]


def test_one_table_has_one_kind_of_test_which_can_be_chosen(add_run, splits):
    for seed in range(3):
        add_run("lightgcn", seed, 0.1 + seed**2 / 100)
        add_run("ncl", seed, 0.2 + seed / 50)
    assert build_table(splits()[0], ["recall@20"], None).pairing == "seeds"
    add_run("sgl", 0, 0.3)
    for chosen, pairing, pairs in ((None, "users", [7, 7]), ("seeds", "seeds", [3])):
        table = build_table(splits()[0], ["recall@20"], None, pairing=chosen)
        verdicts = [each.verdict for each in table.columns["recall@20"].values() if each.verdict]
        assert (table.pairing, [each.test.pairs for each in verdicts]) == (pairing, pairs)
    assert "too few seeds that differ: SGL" in " ".join(notes(table))


def test_a_last_epoch_and_a_ranges_edge_are_said(add_run, tables):
    ranges = {"search": {"model.temperature": {"low": 0.1, "high": 1.0, "log": True}}}
    add_run("ncl", settings=ranges | {"trainer.max_epochs": 2})
    only_once = {"trainer.max_epochs": 2, "trainer.check_val_every_n_epoch": 2}
    add_run("sgl", settings=ranges | only_once | {"model.temperature": 0.3})
    text = " ".join(notes(tables()[0]))
    assert "more steps may help: NCL." in text and "NCL has model.temperature=0.1." in text
    assert "SGL has" not in text


def test_data_sets_side_by_side_with_ours_against_the_best_other(
    add_run, tmp_path, capsys, blank_figures
):
    for name, rival, steps in (("books", "sgl", 2), ("films & co", "lightgcn", 4)):
        for seed in range(3):
            common = {"dataset": name, "fingerprint": name, "curve": [0.1] * steps}
            for model in ("lightgcn", "sgl"):
                add_run(model, seed, 0.2 if model == rival else 0.1, **common)
            add_run("mine", seed, 0.21 + seed / 1000, settings={"trials": 9}, **common)
    compare(
        [tmp_path], None, "out", ["recall@20"], ours="mine", rename={"mine": "Ours_1"}, test="seeds"
    )
    lines = capsys.readouterr().out.partition("All data sets")[2].splitlines()
    assert lines[1].split() == ["books", "films", "&", "co"]
    assert "Ours_1 over best other +5.5%* +5.5%*" in [" ".join(line.split()) for line in lines]
    ours = [line for line in read_csv("out/table.csv") if line["model"] == "mine"]
    assert [(x["best_other"], x["steps"], x["start"]) for x in ours] == [
        ("sgl", "10", "random"),
        ("lightgcn", "20", "random"),
    ]
    t = 0.011 / (0.001 / math.sqrt(3))
    assert float(ours[0]["p_best_other"]) == approx(1 - t / math.sqrt(2 + t * t), rel=1e-3)
    latex = Path("out/table.tex").read_text()
    assert r"{c}{films \& co}" in latex and r"Ours\_1 & random & 10 / 20 & 9" in latex
    with pytest.raises(UserError, match="Our model 'mien' is not among the runs. Did you mean"):
        compare([tmp_path], ours="mien")
