"""Which settings matter to a comparison, and short names built from those that differ."""

from collections.abc import Iterable, Sequence
from typing import Any

from graphcf.runs.identity import Settings

# In the order of a table: the baselines, then the four methods. Any other model comes last.
PROPER_NAMES = {
    **{"popularity": "Popularity", "bpr_mf": "BPR-MF", "ease": "EASE", "gf_cf": "GF-CF"},
    **{"ials": "iALS", "itemknn": "ItemKNN", "multvae": "MultVAE", "ngcf": "NGCF"},
    **{"chebycf": "ChebyCF", "lightgcn": "LightGCN", "sgl": "SGL", "simgcl": "SimGCL"},
    **{"xsimgcl": "XSimGCL", "directau": "DirectAU", "softmax": "Sampled softmax"},
    **{"buir_id": "BUIR-ID", "buir": "BUIR-NB", "navip": "Navip", "rgcf": "RGCF", "ncl": "NCL"},
    "blend": "Blend",
}
_MOST_SHOWN = 2  # settings in a short label


def place_of(model: str) -> int:
    return [*PROPER_NAMES, model].index(model)


def short_labels(variants: Sequence[tuple[str, Settings]]) -> list[str]:
    """`labels` under proper names. Namesakes that differ in many settings get numbers instead."""
    proper = [
        ("+".join(PROPER_NAMES.get(n, n) for n in name.split("+")), s) for name, s in variants
    ]
    rounded = [
        (name, {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in settings.items()})
        for name, settings in proper
    ]
    shown, names = labels(rounded), [name for name, _ in proper]
    for index, name in enumerate(names):
        namesakes = [settings for other, settings in rounded if other == name]
        is_clear = len({frozenset(each.items()) for each in namesakes}) == len(namesakes)
        if len(differing(namesakes)) > _MOST_SHOWN or not is_clear:
            shown[index] = printable(f"{name} #{names[: index + 1].count(name)}")
    return shown


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def differing(variants: Sequence[Settings]) -> list[str]:
    """The keys that are missing from some variant or have more than one value."""
    keys = sorted({key for settings in variants for key in settings})
    return [key for key in keys if len({settings.get(key, ...) for settings in variants}) > 1]


def in_order(variants: Iterable[tuple[str, Settings]]) -> list[int]:
    """Positions sorted by name and then by settings, with 2 before 10."""
    keys = [
        (name, [(key, _rank(value)) for key, value in sorted(settings.items())])
        for name, settings in variants
    ]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _rank(value: Any) -> tuple[bool, Any]:
    return (True, value) if is_number(value) else (False, str(value))


def labels(variants: Sequence[tuple[str, Settings]]) -> list[str]:
    """Each variant's name, with the settings that tell it from others of that name."""
    result = []
    for name, settings in variants:
        namesakes = [other for other_name, other in variants if other_name == name]
        keys = differing(namesakes)
        shown = ", ".join(
            _describe(key, keys, settings, namesakes) for key in keys if key in settings
        )
        result.append(printable(f"{name} ({shown})" if shown else name))
    return result


def _describe(key: str, keys: list[str], settings: Settings, namesakes: list[Settings]) -> str:
    value = settings[key]
    if key.endswith("._target_"):
        value = _shortest_end(str(value), [str(other.get(key)) for other in namesakes])
    # A part's class reads best under the part's own name: "denoise=Reliability".
    name, *names = (each.removesuffix("._target_") for each in (key, *keys))
    return f"{_shortest_end(name, names)}={'null' if value is None else value}"


def _shortest_end(dotted: str, others: list[str]) -> str:
    parts = dotted.split(".")
    ends = (".".join(parts[-length:]) for length in range(1, len(parts)))
    rivals = [f".{other}" for other in others if other != dotted]
    return next((end for end in ends if not any(r.endswith(f".{end}") for r in rivals)), dotted)


def printable(text: str) -> str:
    """Spell out control characters, which would steer a terminal or break a line of LaTeX."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
