"""What training holds for each pair: `bytes_per_pair.py lightgcn ncl`. It needs Linux.

Two random graphs share their nodes and differ in pairs. The difference in peak memory, from the
graph to the third step, is divided by the difference in pairs. The log itself is not counted.
"""

import ctypes
import sys
import tempfile
from pathlib import Path

import graphcf.experiment  # noqa: F401  (its process settings must come before torch)

# isort: split
import numpy as np
import psutil
from measuring import answer, ask, peak_gb
from scipy.sparse import csr_array

from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import compose
from graphcf.training.curves import Curves

NODES, PAIRS = 40_000, (10_000_000, 30_000_000)


def held(name, pairs):
    """The graph's pairs, and the bytes by which training raises the peak."""
    settings = f"model={name} data=file trainer.max_epochs=1 trainer.limit_train_batches=3"
    config = compose([*settings.split(), "data.valid_share=0", "data.test_share=0"])[0]
    cells = np.random.default_rng(0).integers(NODES, size=(2, pairs), dtype=np.int32)
    data = build(config["data"], "data", path=csr_array((np.ones(pairs, bool), tuple(cells))))
    pairs, _ = data.fold.train.nnz, data.fold.fingerprints
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before = psutil.Process().memory_info().rss
    with tempfile.TemporaryDirectory() as folder:
        recipe(config).fit(build(config["model"], "model"), data, Path(folder, "ckpt"), Curves())
    return pairs, peak_gb() * 1e9 - before


if __name__ == "__main__":
    if sys.argv[1].startswith("["):
        sys.exit(answer({"held": held}))
    for name in sys.argv[1:]:
        sizes = (
            ask(sys.executable, "bytes_per_pair.py", "held", name=name, pairs=n) for n in PAIRS
        )
        (few, small), (many, large) = sizes
        print(f"| `{name}` | {small / 1e9:.2f} GB | {large / 1e9:.2f} GB |", end=" ")
        print(f"{(large - small) / (many - few):.1f} |")
