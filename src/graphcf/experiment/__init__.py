"""Composing settings with Hydra and running jobs from them. Only this package knows Hydra."""

import os

# torch reads this at its first allocation. Huge pages make fresh tensors and random rows cheaper.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# OpenMP's long default spin makes training ten times slower when another program needs a core.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
