"""Importing Lightning sooner. `models` and `training` import this first.

Lightning imports torchmetrics, which imports matplotlib, scipy.signal and, if it is installed,
transformers. A run needs none of them, so torchmetrics' own imports are made lazy. It does touch
scipy.signal, whose costly imports from the rest of SciPy are therefore made lazy too.
"""

import gc
import sys
from importlib import import_module


def _can_wait(importer: str | None, name: str, *_: object) -> bool:
    if str(importer).startswith("scipy.signal"):
        return name.startswith(("scipy.stats", "scipy.interpolate", "scipy.ndimage"))
    return str(importer).startswith("torchmetrics")


def _import_lightning() -> None:
    mode = sys.get_lazy_imports()
    chooser = sys.get_lazy_imports_filter()
    collects = gc.isenabled()
    sys.set_lazy_imports_filter(_can_wait)
    sys.set_lazy_imports("all")
    gc.disable()  # Imports make a million objects, and no garbage.
    try:
        import_module("pytorch_lightning")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(chooser)
        if collects:
            gc.enable()


_import_lightning()
