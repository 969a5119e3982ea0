import math
import os
import random
import statistics

import pytest
from pytest import approx

from graphcf.reports.latex import to_latex
from graphcf.reports.layout import grid, notes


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
