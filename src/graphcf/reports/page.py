"""The figure files, and one HTML page that embeds them beside the tables."""

import base64
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphcf.output import write_text
from graphcf.reports.charts import Chart, split_charts
from graphcf.reports.drawing import Painter, draw_spreads, save
from graphcf.reports.grouping import Leaderboard, Row, variant
from graphcf.reports.labels import differing, printable
from graphcf.reports.layout import grid, notes
from graphcf.reports.spread import CAPTION, spreads
from graphcf.reports.submission import TITLE, recipes, side_by_side, summary_notes
from graphcf.reports.sweeps import sweep_charts
from graphcf.reports.table import ScoreTable


def write_report(tables: list[ScoreTable], remarks: list[str], out: Path) -> Path:
    splits = [table.split for table in tables]
    metrics = list(tables[0].columns)
    painter = Painter(variant(row.runs[0]) for split in splits for row in split.rows)

    def image(draw: Callable[[], Any], name: str, caption: str) -> dict[str, str]:
        png, pdf = (out / "figures" / f"{name}.{suffix}" for suffix in ("png", "pdf"))
        save(draw, png, pdf)
        return {
            "name": name,
            "caption": caption,
            "png": base64.b64encode(png.read_bytes()).decode(),
        }

    def figure(chart: Chart, prefix: str) -> dict[str, str]:
        name = prefix + re.sub(r"[^A-Za-z0-9_]+", "-", chart.name)[-120:].strip("-")
        return image(partial(painter.draw, chart), name, chart.caption)

    def figures(split: Leaderboard, prefix: str) -> list[dict[str, str]]:
        images = [figure(chart, prefix) for chart in split_charts(split, metrics)]
        if panels := spreads(split):
            images.append(image(partial(draw_spreads, panels), f"{prefix}spread", CAPTION))
        return images

    sections = [
        {
            "split": table.split,
            "grid": grid(table, metrics),
            "recipes": recipes([table]),
            "notes": notes(table),
            "figures": figures(table.split, f"split{number}-" if len(tables) > 1 else ""),
            "settings": [_settings(row, table.split) for row in table.split.rows],
        }
        for number, table in enumerate(tables, 1)
    ]
    # Numbers keep apart the files of names that differ only in punctuation.
    sweeps = [
        figure(chart, f"sweep{n}-") for n, chart in enumerate(sweep_charts(splits, metrics), 1)
    ]
    environment = Environment(
        loader=PackageLoader("graphcf.reports", "."), autoescape=True, undefined=StrictUndefined
    )
    template = environment.get_template("report.html.jinja")
    page = out / "report.html"
    summary = {"title": TITLE, "grid": side_by_side(tables, tables), "notes": summary_notes(tables)}
    parts = {"sections": sections, "sweeps": sweeps, "summary": summary}
    write_text(page, template.render(parts, remarks=remarks))
    return page


def _settings(row: Row, split: Leaderboard) -> dict[str, Any]:
    """A row's settings. Those that were searched, or tell it from a namesake, come first."""
    run, namesakes = row.runs[0], [each.settings for each in split.rows if each.model == row.model]
    chosen = {*run.searched, *differing(namesakes)}
    texts = {
        key: printable(f"{key}={f'{value:.4g}' if isinstance(value, float) else json.dumps(value)}")
        for key, value in row.settings.items()
    }
    return {
        "name": row.name,
        "trials": run.trials or "none",
        "chosen": [text for key, text in texts.items() if key in chosen],
        "others": [text for key, text in texts.items() if key not in chosen],
    }
