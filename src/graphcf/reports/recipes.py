"""How each row was trained and tuned, and where that may have held it back."""

import math
from typing import Any

from graphcf.reports.grouping import Row
from graphcf.reports.labels import is_number, printable

HEADER = "Start", "Steps", "Trials"
_EDGE = 0.03  # of a range


def recipe(row: Row) -> tuple[str, int, int]:
    """The row's start, its steps, and the trials that chose its settings."""
    run, settings = row.runs[0], row.settings
    is_spectral = settings.get("model.encoder.start") == "spectral"
    start = (
        "spectral" if is_spectral and settings.get("model.encoder.init") != "xavier" else "random"
    )
    return start if run.steps else "none", max(each.steps for each in row.runs), run.trials or 0


def caveats(rows: list[Row]) -> list[str]:
    sentences = []
    if rising := [row.name for row in rows if _is_best_at_the_end(row)]:
        sentences.append(f"Best at the last epoch, so more steps may help: {', '.join(rising)}.")
    for row in rows:
        ranges = row.runs[0].searched.items()
        if keys := [key for key, each in ranges if _is_at_an_edge(row.settings.get(key), each)]:
            values = printable(", ".join(f"{key}={row.settings[key]:.3g}" for key in keys))
            sentences.append(
                f"At the edge of the range that was searched, {row.name} has {values}."
            )
    return sentences


def _is_best_at_the_end(row: Row) -> bool:
    last = row.settings.get("trainer.max_epochs")
    if last and row.settings.get("trainer.check_val_every_n_epoch", 1) >= last:
        return False  # No other epoch was validated.
    at_the_end = [
        run.steps > 0 and run.best_epoch == last for run in row.runs if run.scores["valid"]
    ]
    return 2 * sum(at_the_end) > len(row.runs)


def _is_at_an_edge(value: Any, range_: Any) -> bool:
    if not is_number(value):
        return False
    if isinstance(range_, list):
        return (
            len(range_) > 2
            and all(map(is_number, range_))
            and not min(range_) < value < max(range_)
        )
    scale = (lambda x: math.log(max(x, 1e-300))) if range_.get("log") else float
    low, high = scale(range_["low"]), scale(range_["high"])
    return not low + _EDGE * (high - low) < scale(value) < high - _EDGE * (high - low)
