"""The settings under `members`: which signals a blend has, and where their weights start."""

from dataclasses import replace
from typing import Any

from graphcf.blend.scorer import MixScorer
from graphcf.blend.signal import Lesson, Signal
from graphcf.blend.whole import Ease, Filter
from graphcf.errors import UserError, suggest
from graphcf.settings import Weight, Whole, checked

Size = tuple[int, int, int]  # a log's users, items and pairs


class Members:
    """Any other key names a `Signal`, or is null to leave one out. `weights` replace priors."""

    def __init__(
        self, weights: dict[str, float], most_filter_work: float, most_ease_items: int, **named: Any
    ) -> None:
        weights = checked("members.weights", weights, dict[str, float])
        for name in weights.keys() - named.keys():
            raise UserError(f"A blend has no signal '{name}'.{suggest(name, named)}")
        work = checked("members.most_filter_work", most_filter_work, Weight)
        items = checked("members.most_ease_items", most_ease_items, Whole)
        if named.get("filter"):
            named["filter"] = Filter(ranker=named["filter"], most_work=work)
        if named.get("ease"):
            named["ease"] = Ease(ranker=named["ease"], most_items=items)
        self.signals: dict[str, Signal] = {}
        for name, signal in named.items():
            if signal is None and name != "model":
                continue
            if not (isinstance(signal, Signal) and name.isidentifier()):
                raise UserError(f"members.{name} needs a plain name, and a Signal as _target_.")
            self.signals[name] = replace(signal, prior=weights.get(name, signal.prior))

    def left_out(self, size: Size) -> dict[str, str]:
        """Why each signal that is too costly is."""
        return {name: why for name, each in self.signals.items() if (why := each.cost(*size))}

    def fit(self, lesson: Lesson, size: Size) -> MixScorer:
        """The signals that suit the data, at their prior weights."""
        signals, left_out = {}, self.left_out(size)
        for name, signal in self.signals.items():
            if name not in left_out and (fitted := replace(signal).fit(lesson)):
                fitted.prior, signals[name] = signal.prior, fitted
        weights = {name: each.start(signals.values()) for name, each in signals.items()}
        edges, ages = lesson.fold.visits or (None, None)
        return MixScorer(lesson.fold.train, edges, ages, lesson.model, signals, weights)
