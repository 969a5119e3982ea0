"""Which items may be offered."""

import logging
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphcf.data.ids import Vocabulary, texts_of
from graphcf.data.read import read_ids
from graphcf.errors import UserError

log = logging.getLogger(__name__)

_FILE_NAME = re.compile(r"(?i).*\.(txt|csv|tsv|dat|jsonl?|parquet|xlsx|gz|bz2|xz|zst)")


def offer_bias(items: Vocabulary, allow: Any, block: Any, encoding: str | None) -> NDArray:
    """0 for each item that may be offered, and minus infinity for the others."""
    bias = np.full(len(items.ids), 0 if allow is None else -np.inf, np.float32)
    for kind, ids, value in (("allowed", allow, 0), ("blocked", block, -np.inf)):
        if ids is not None:
            rows = items.rows(_listed(ids, items, encoding))
            bias[items.all_rows(rows[rows >= 0])] = value
            if unknown := (rows < 0).sum():
                log.warning("The model does not know %d of the %s items.", unknown, kind)
    if allow is not None and not (bias == 0).any():
        raise UserError("No allowed item is known to the model and not blocked.")
    return bias


def _listed(ids: Any, items: Vocabulary, encoding: str | None) -> list[str]:
    """A lone text is a path if it is no known item, and names a file or looks as if it did."""
    is_path = isinstance(ids, os.PathLike)
    if isinstance(ids, str) and (os.path.lexists(ids) or _FILE_NAME.fullmatch(ids)):
        is_path = items.rows([ids])[0] < 0
    return read_ids(ids, encoding) if is_path or hasattr(ids, "columns") else texts_of(ids)
