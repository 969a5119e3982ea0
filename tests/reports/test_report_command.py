import csv
import html
import re
import subprocess
import sys

import pytest

from graphcf.errors import UserError
from graphcf.reports import compare
from graphcf.reports.latex import escape

ODD = r'_[/b]<b>"x" $\bad{$ 5% & :smile:'


def test_the_report_is_whole_and_names_stay_text(add_run, tmp_path, capsys):
    add_run("=1+1", curve=(), dataset="<i>../d")
    for weight in (0, 1e-6, 1e-3):
        add_run(ODD, score=0.2 + weight, dataset="<i>../d", settings={"model.w": weight})
    out = tmp_path / "out"
    compare([tmp_path], out=out, metrics=["recall@20"])

    assert ODD in capsys.readouterr().out
    page = (out / "report.html").read_text(encoding="utf-8")
    assert ODD in html.unescape(page)
    assert "<b>" not in page and "<i>" not in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.count("<img") == 6
    assert page.count("<strong>") == 1 and "<strong>0.2010</strong>" in page
    latex = (out / "table.tex").read_text(encoding="utf-8")
    assert escape(ODD) in latex and r"\textbf{0.2010}" in latex
    with (out / "table.csv").open(encoding="utf-8") as file:
        assert [line["model"] for line in csv.DictReader(file)] == ["'=1+1", ODD, ODD, ODD]
    names = ["learning", "time", "coverage", "sparsity", "popularity"]
    for name in [*names, "sweep1-i-d-model-w-recall-20"]:
        assert (out / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (out / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_latex_escapes():
    assert escape(r"[a_b] 5% & $\x{}#") == r"{[}a\_b{]} 5\% \& \$\textbackslash{}x\{\}\#"


def test_a_run_with_nothing_held_out_still_gets_a_report(add_run, tmp_path, capsys):
    compare([add_run(score=None, valid=None, curve=("", ""))], out=tmp_path / "out")
    assert "n/a" in capsys.readouterr().out
    assert {file.stem for file in (tmp_path / "out" / "figures").iterdir()} == {"learning"}


def test_each_run_is_found_once_and_skipped_ones_are_counted(add_run, tmp_path, capsys):
    run = add_run()
    unfinished = add_run(seed=1, finished=False)
    (tmp_path / "latest").symlink_to(run)
    (run / "loop").symlink_to(tmp_path)
    for name, text in (
        (".hydra", (run / "config.yaml").read_text()),
        ("wandb", "seed: {value: 0}"),
    ):
        (run / name).mkdir()
        (run / name / "config.yaml").write_text(text)
    compare([tmp_path, run, unfinished])
    assert re.findall("Skipped.*", capsys.readouterr().out) == ["Skipped 1 unfinished run."]
    add_run()
    compare([tmp_path])
    assert "Skipped 1 older run of a repeated seed." in capsys.readouterr().out


def test_nothing_is_cut_off_at_80_columns(add_run, tmp_path, capsys):
    for seed in range(3):
        add_run("lightgcn", seed, 0.1)
        add_run("Q" * 100 + "\x1b", seed, 0.2 + seed / 100)
    compare([tmp_path], metrics=["recall@20", "ndcg@20", "gini@20"])
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 80
    assert printed.partition("Test scores")[0].count("Q") == 400
    assert "\x1b" not in printed
    for text in ("0.2100 ± 0.0100", "+110.0%*", "0.1050 ± 0.0050", "-18.3%†"):
        assert text in printed


def test_printing_imports_nothing_heavy_and_suits_any_encoding(add_run, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    script = (
        "import sys, pathlib, graphcf.reports; graphcf.reports.compare([pathlib.Path(sys.argv[1])])"
        "; assert not {'matplotlib', 'jinja2', 'torch', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, add_run("modèle")], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "lightgnc"}, "Did you mean 'lightgcn'"),
        ({"metrics": ["recal@20"]}, "Did you mean 'recall@20'"),
        ({"metrics": []}, "at least one metric"),
    ],
)
def test_unknown_names(add_run, options, message):
    with pytest.raises(UserError, match=message):
        compare([add_run("lightgcn")], **options)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("result.json", '{"format": 1, "mod', "result.json: it is damaged"),
        ("result.json", "[]", "result.json: it is damaged"),
        ("result.json", '{"format": 1}', "it lacks 'data'"),
        ("result.json", '{"format": 2}', "newer graphcf"),
        ("config.yaml", "a: [", "config.yaml is missing, damaged"),
        ("config.yaml", "", "config.yaml is missing, damaged"),
        ("per_user.npz", "PK\x03\x04", "per_user.npz: it is damaged"),
    ],
)
def test_damaged_runs(add_run, file, text, message):
    run = add_run()
    (run / file).write_text(text)
    with pytest.raises(UserError, match=message):
        compare([run])


def test_folders_without_a_finished_run(add_run, tmp_path):
    with pytest.raises(UserError, match="no run at or below"):
        compare([tmp_path])
    with pytest.raises(UserError, match="not a folder"):
        compare([tmp_path / "missing"])
    with pytest.raises(UserError, match="1 unfinished"):
        compare([add_run(finished=False)])


def test_one_split_must_list_the_same_users(add_run):
    with pytest.raises(UserError, match="different users"):
        compare([add_run(), add_run(seed=1, users=[0.1, 0.2], degrees=[1, 2])])
