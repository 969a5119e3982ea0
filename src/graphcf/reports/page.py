"""The figure files, and one HTML page that embeds them beside the tables."""

import base64
import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphcf.output import write_text
from graphcf.reports.charts import Chart, split_charts
from graphcf.reports.drawing import Painter
from graphcf.reports.grouping import variant
from graphcf.reports.layout import grid, notes
from graphcf.reports.sweeps import sweep_charts
from graphcf.reports.table import ScoreTable


def write_report(tables: list[ScoreTable], remarks: list[str], out: Path) -> Path:
    splits = [table.split for table in tables]
    metrics = list(tables[0].columns)
    painter = Painter(variant(row.runs[0]) for split in splits for row in split.rows)

    def figure(chart: Chart, prefix: str) -> dict[str, str]:
        name = prefix + re.sub(r"[^A-Za-z0-9_]+", "-", chart.name)[-120:].strip("-")
        png, pdf = (out / "figures" / f"{name}.{suffix}" for suffix in ("png", "pdf"))
        painter.save(chart, png, pdf)
        encoded = base64.b64encode(png.read_bytes()).decode()
        return {"name": name, "caption": chart.caption, "png": encoded}

    sections = [
        {
            "split": table.split,
            "grid": grid(table, metrics),
            "notes": notes(table),
            "figures": [
                figure(chart, f"split{number}-" if len(tables) > 1 else "")
                for chart in split_charts(table.split, metrics)
            ],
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
    write_text(page, template.render(sections=sections, sweeps=sweeps, remarks=remarks))
    return page
