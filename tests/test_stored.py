"""Runs that a release wrote must open in every later one. Never regenerate tests/stored."""

import shutil

import pytest
from helpers import ROOT, cli, read_csv, result


@pytest.fixture(autouse=True)
def stored(isolated):
    shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("run", ["blend", "ease"])
def test_a_stored_model_gives_the_lists_that_it_gave(run):
    cli("recommend", run, "--k", 2, "--history", "new.csv", "--out", "now.csv")
    for now, then in zip(read_csv("now.csv"), read_csv(f"{run}.csv"), strict=True):
        assert float(now.pop("score")) == pytest.approx(float(then.pop("score")), abs=1e-3)
        assert now == then


@pytest.mark.parametrize("run", ["ncl", "buir"])
def test_a_stopped_run_resumes(run):
    before = read_csv(f"{run}/metrics.csv")
    cli("train", f"resume={run}")
    assert len(before) == 1 and read_csv(f"{run}/metrics.csv")[0] == before[0]
    assert result(run)["steps"] == 4


def test_stored_runs_compare(capsys):
    cli("compare", "blend", "ease")
    assert f"{result('ease')['test']['ndcg@20']:.4f}" in capsys.readouterr().out
