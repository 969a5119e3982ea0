"""Reading the manifest of a model that an earlier release saved."""

from typing import Any

FORMAT = 4

# What the names of a format-3 blend's weights stood for: a kind of signal, and its settings.
_SIGNALS: dict[str, tuple[str, dict[str, float]]] = {
    "popularity": ("popularity", {}),
    "recent_sales": ("sales", {"half_life": 0.7, "floor": 0.1, "repeats": True}),
    "latest_sales": ("sales", {"half_life": 0.15, "floor": 0.1, "repeats": True}),
    "recent_items": ("recent_items", {"half_life": 0.5}),
    "bought": ("bought", {}),
    "times_bought": ("times_bought", {}),
    "bought_lately": ("bought_lately", {"half_life": 3.0}),
}


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """Formats 2 and 3 only added keys, so one step covers all three."""
    if manifest["format"] == FORMAT:
        return manifest
    reading = dict(manifest["columns"])
    reading |= reading.pop("times", {"time": False}) | {"event": False}
    return manifest | {"reading": reading, "scorer": _scorer(manifest["scorer"], "scorer")}


def _scorer(stored: dict[str, Any], name: str) -> dict[str, Any]:
    state: dict[str, Any] = {}
    for key, value in stored.items():
        if isinstance(value, dict):
            state[key] = _scorer(value, f"{name}.{key}") if "kind" in value else {"dict": value}
        else:
            state[key] = {"file": f"{name}.{key}.npy"} if value == "array" else value
    if (kind := state.pop("kind")) == "mix":
        members = {each: ("member", {"scorer": state.pop(each)}) for each in ("filter", "ease")}
        model = "model" if state["model"]["kind"] == "dot" else "member"
        known: dict[str, Any] = _SIGNALS | members | {"model": (model, {})}
        signals = {n: {"kind": known[n][0], "state": known[n][1]} for n in stored["weights"]}
        state["signals"] = {"dict": signals}
    return {"kind": kind, "state": state}
