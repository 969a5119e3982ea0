"""Run the docs' commands and programs, page by page, in an empty folder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, cli, write_csv

from graphcf.cli import _parser
from graphcf.data.presets import PRESETS
from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import changed, compose

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REAL_DATA = re.compile(rf"experiment=\w+/|data=(\w+,)*({'|'.join(set(PRESETS) - {'demo'})})\b")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run(line):
    words = shlex.split(line.replace("python train.py", "graphcf train"), comments=True)
    if words[:1] != ["graphcf"] or words[1] == "serve":
        return
    if not REAL_DATA.search(line):
        last = 1 + max((n for n, word in enumerate(words) if "=" in word), default=1)
        trains = words[1] in ("train", "tune") and "--cfg" not in words
        return cli(*words[1:last], *["trainer.limit_train_batches=2"] * trains, *words[last:])
    check(line)


def check(line):
    """For commands that need a download, a cluster or a placeholder's value."""
    words = shlex.split(re.sub(r".*?(graphcf |(?=train\.py))", "", line, count=1), comments=True)
    if words[0] not in ("train", "train.py", "tune"):
        usage = re.sub(r"[][]| \.\.\.", "", " ".join(words))
        return _parser().parse_args(usage.split())
    settings = [word.partition("=") for word in words if "=" in word and "resume=" not in word]
    for turn in range(max((value.count(",") for *_, value in settings), default=0) + 1):
        picks = [f"{k}={v.split(',')[min(turn, v.count(','))]}" for k, _, v in settings]
        config, _ = compose(picks)
        assert build(config["model"], "model") and build(config["data"], "data")
        assert recipe(changed(config, {"trainer.num_nodes": 1}))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "graphcf " in page.read_text() or blocks(page)],
    ids=lambda page: page.stem,
)
def test_a_pages_commands_work(page, shop, blank_figures):
    shutil.copy(shop, "purchases.csv")
    write_csv("today.csv", [("newcomer", "i1"), ("u1", "i2")])
    products = [(f"i{n}", f"Tent {n % 4}", f"b{n % 7}", n // 2, "yes") for n in range(84)]
    write_csv("products.csv", products, ("sku", "name", "brand", "design", "in_stock"))
    write_csv("shortlist.csv", [("u1", f"i{item}") for item in range(9)])
    write_csv("yesterday.csv", [(f"u{user}", f"i{user}") for user in range(40)])
    write_csv("margins.csv", [("i1", 0.4), ("i2", 0.1)], ("item", "margin"))
    Path("in-stock.txt").write_text("i1\ni2\ni3\n")
    Path("fees.txt").write_text("i0\n")
    Path("recalled.txt").write_text("i2\n")
    borrowed = blocks(ROOT / "docs/adding-a-model.md")[:2] if page.stem == "paper" else []
    for language, text in borrowed + blocks(page):
        if named := re.match(r"# (\S+\.(?:py|yaml))\n", text):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.splitlines():
                run(line)
    for line in re.findall(
        r"^    ((?:(?:srun|torchrun).* )?(?:graphcf|train\.py) .*)", page.read_text(), re.M
    ):
        check(line)
    for written in re.findall(r"^graphcf .*--out (\S+)", page.read_text("utf-8"), re.MULTILINE):
        assert Path(written).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
