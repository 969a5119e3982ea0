import numpy as np
from pytest import approx

from graphcf.reports.charts import split_charts
from graphcf.reports.spread import spread
from graphcf.reports.sweeps import sweep_charts


def by_name(splits):
    return {chart.name: chart for chart in split_charts(splits()[0], ["recall@20"])}


def means(series):
    return [score.mean for score in series.y]


def test_scores_by_degree(add_run, splits):
    add_run(users=[0.0, 0.1, 0.2, 0.5, 0.4, 0.6, 0.9])
    sparsity, popularity = (by_name(splits)[name] for name in ("sparsity", "popularity"))
    assert sparsity.group_names == ["1\n(4)", "2\n(2)", "4\n(1)"]
    assert means(sparsity.series[0]) == approx([0.2, 0.5, 0.9])
    assert means(popularity.series[0]) == approx([3 / 8, 3 / 4])  # The first has no test pair.


def test_learning_curves_average_the_steps_that_all_seeds_measured(add_run, splits):
    add_run("ease", curve=(), valid=0.25)
    add_run("ncl", 0, curve=(0.1, "", 0.3, 0.9))
    add_run("ncl", 1, curve=(0.3, "", 0.5))
    ease, ncl = by_name(splits)["learning"].series
    assert (ease.x, means(ease)) == ([0], [0.25])
    assert (ncl.x, means(ncl)) == ([5, 15], approx([0.2, 0.4]))


def test_accuracy_against_time_and_coverage(add_run, splits):
    add_run(score=0.1, seconds=7)
    (time,), (coverage,) = (by_name(splits)[name].series for name in ("time", "coverage"))
    assert [*time.x, *coverage.x, *means(time)] == approx([7, 0.8, 0.1])


def test_a_noise_curve_crosses_the_tables(add_run, splits):
    for noise in (0.2, 0, 0.1):
        for model, slope in (("lightgcn", 1), ("rgcf", 0.5)):
            settings = {"data.noise": noise}
            add_run(model, score=0.3 - slope * noise, settings=settings, fingerprint=str(noise))
    assert [split.title for split in splits()] == [f"toy (noise={n})" for n in (0, 0.1, 0.2)]
    (chart,) = sweep_charts(splits(), ["recall@20"])
    assert [(series.label, series.x, means(series)) for series in chart.series] == [
        ("LightGCN", [0, 0.1, 0.2], approx([0.3, 0.2, 0.1])),
        ("RGCF", [0, 0.1, 0.2], approx([0.3, 0.25, 0.2])),
    ]


def test_held_out_shares_may_follow_the_training_share(add_run, splits):
    for share in (0.1, 0.5):
        settings = {"data.train_share": share, "data.test_share": 0.9 - share}
        add_run(settings=settings, fingerprint=str(share))
    (chart,) = sweep_charts(splits(), ["recall@20"])
    assert (chart.x_label, chart.series[0].x) == ("data.train_share", [0.1, 0.5])


def test_no_curve_joins_runs_that_differ_in_more_than_one_setting(add_run, splits):
    add_run(settings={"model.temperature": 0.1})
    add_run(settings={"model.temperature": 0.2, "model.encoder.depth": 1})
    add_run(settings={"model.temperature": 0.3}, dataset="other", fingerprint="other")
    add_run(settings={"data.split_seed": 1}, fingerprint="reshuffled")
    assert sweep_charts(splits(), ["recall@20"]) == []


def test_a_handful_of_users_is_no_group(add_run, splits):
    degrees = [1] * 2 + [40] * 500 + [50] * 500 + [4000] * 3
    add_run(users=[0.1] * len(degrees), degrees=degrees)
    assert [name.split("\n")[1] for name in by_name(splits)["sparsity"].group_names] == [
        *("(502)", "(503)")
    ]


def test_the_spread_of_vectors():
    even = np.random.default_rng(0).normal(size=(500, 64))
    wide, narrow = spread("", even), spread("", even + 20)
    assert (wide.uniformity, narrow.uniformity) == approx((-4 + 8 / 64, 0), abs=0.02)
    assert narrow.density.max() > 5 * wide.density.max()
