"""`graphcf evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphcf.errors import UserError
from graphcf.runs.folder import RunFolder
from graphcf.serve.recommender import load
lazy from graphcf.experiment.reopening import evaluate_own_test


def evaluate(run: str | Path, source: Any = None, ks: Sequence[int] = ()) -> dict[str, Any]:
    """Score a saved model on later rows or, without any, a run on its own test part."""
    if source is not None:
        return load(run).evaluate(source, ks)
    if not RunFolder(Path(run)).is_started:
        raise UserError(
            f"{run} is no run folder, so it has no test part. Give a file of later rows."
        )
    return evaluate_own_test(run, ks)
