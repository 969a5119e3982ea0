"""The user's own code behind a job: its fingerprint is part of the job, and a run keeps a copy."""

import ast
import hashlib
import secrets
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import module_from_spec, resolve_name
from pathlib import Path
from types import ModuleType

Sources = dict[str, bytes]  # by path below the import root

_LIBRARIES = {"torch", "pytorch_lightning", "lightning_fabric", "lightning", "builtins"}
# Any other file in graphcf/models was put there by its user.
_OUR_MODELS = {
    *("base", "buir", "callbacks", "directau", "lightgcn", "navip", "ncl", "ranking", "rgcf"),
    *("sgl", "simgcl", "softmax", "training_free", "ials", "multvae", "ngcf"),
}
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_SNAPSHOT = "__graphcf_source__"


def own_sources(definitions: Iterable[object]) -> Sources:
    """The files of these classes, of their bases, and of the user's modules that those import."""
    named = {each.__module__ for one in definitions for each in getattr(one, "__mro__", [one])}
    waiting = [sys.modules.get(name) or ModuleType(name) for name in named if not _is_library(name)]
    packages = {module.__name__.partition(".")[0] for module in waiting}
    sources: Sources = {}
    while waiting:
        module = waiting.pop()
        path = module.__name__.replace(".", "/") + "/__init__" * hasattr(module, "__path__") + ".py"
        if path not in sources:
            sources[path] = _source(module)
            waiting += [each for each in _imports(module, sources[path]) if _is_own(each, packages)]
    return dict(sorted(sources.items()))


def fingerprint(sources: Sources) -> str | None:
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:8] if sources else None


def _is_library(name: str) -> bool:
    top, *below = name.split(".")
    if top == "graphcf":
        return below[:1] != ["models"] or not below[1:] or below[1] in _OUR_MODELS
    return top in _LIBRARIES or top in sys.stdlib_module_names


def _is_own(module: ModuleType, packages: set[str]) -> bool:
    file = Path(getattr(module, "__file__", None) or "")
    if file.suffix != ".py" or _is_library(module.__name__):
        return False
    is_installed = "site-packages" in file.parts or any(map(file.is_relative_to, _INSTALLED))
    return module.__name__.partition(".")[0] in packages or not is_installed


def _source(module: ModuleType) -> bytes:
    """The file as first seen since its import: a later edit does not change the code that runs."""
    try:
        spec, source = getattr(module, _SNAPSHOT, (False, b""))
        if spec is not module.__spec__:
            source = Path(module.__file__ or "").read_bytes().replace(b"\r\n", b"\n")
            setattr(module, _SNAPSHOT, (module.__spec__, source))
        return source
    except AttributeError, OSError:
        return f"# This code had no file, so it equals no other: {secrets.token_hex(8)}\n".encode()


def _imports(module: ModuleType, source: bytes) -> Iterator[ModuleType]:
    """The modules that the source names anywhere, a function's body included."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), module.__package__)
                names = [base, *(f"{base}.{each.name}" for each in node.names)]
        yield from filter(None, map(_located, names))


def _located(name: str) -> ModuleType | None:
    """The module if it is loaded. If not, an empty one with its file, so that nothing is run."""
    if name in sys.modules:
        return sys.modules[name]
    parent = name.rpartition(".")[0]
    folders = getattr(_located(parent), "__path__", []) if parent else None
    spec = PathFinder.find_spec(name, folders) if folders != [] else None
    return module_from_spec(spec) if spec and isinstance(spec.loader, SourceFileLoader) else None
