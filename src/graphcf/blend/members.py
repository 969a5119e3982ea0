"""The settings under `members`: which signals a blend has, and where their weights start."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from graphcf.blend.inputs import Lesson
from graphcf.blend.scorer import MixScorer
from graphcf.blend.signal import Signal
from graphcf.blend.weights import CASES, case_of, priors
from graphcf.blend.whole import Ease, Filter
from graphcf.errors import UserError, suggest
from graphcf.settings import Count, Unit, Weight, Whole, checked

Size = tuple[int, int, int]  # a log's users, items and pairs


class Members:
    """Any other key names a `Signal`, or is null to leave one out. `weights` replace priors."""

    def __init__(
        self,
        weights: dict[str, float],
        most_filter_work: float,
        most_ease_items: int,
        shortlist: int | None = None,
        net: bool = False,
        later_share: float | None = None,
        most_spans: int = 1,
        **named: Any,
    ) -> None:
        weights = checked("members.weights", weights, dict[str, float])
        for name in weights.keys() - named.keys():
            raise UserError(f"A blend has no signal '{name}'.{suggest(name, named)}")
        work = checked("members.most_filter_work", most_filter_work, Weight)
        items = checked("members.most_ease_items", most_ease_items, Whole)
        self.shortlist = checked("members.shortlist", shortlist, Count | None)
        self.has_net = checked("members.net", net, bool)
        self.most_spans = checked("members.most_spans", most_spans, Count)
        self.later_share = checked("members.later_share", later_share, Unit | None)
        named["filter"] = named.get("filter") if work else None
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

    def fit(self, lesson: Lesson, size: Size, idle: Collection[str] = ()) -> MixScorer:
        """The signals that suit the data and are not `idle`, at their prior weights."""
        signals: dict[str, Signal] = {}
        left_out, fold = {*self.left_out(size), *idle}, lesson.fold
        for name, signal in self.signals.items():
            fitted = None if name in left_out else replace(signal).fit(lesson)
            if isinstance(fitted, dict):  # Their names may come from the data.
                signals |= {
                    re.sub(r"\W+", "_", f"{name}_{key}"): each for key, each in fitted.items()
                }
            elif fitted:
                fitted.prior, fitted.basket_prior = signal.prior, signal.basket_prior
                fitted.never_negative, signals[name] = signal.never_negative, fitted
        cases = {case: priors(signals, case) for case in CASES}
        if not any(each.basket_prior is not None for each in signals.values()):
            cases = {case: cases[case] for case in ("new", "mixed")}
        weights, past = cases.pop(case_of(fold.rebuys)), lesson.past
        own: dict[str, Any] = {
            "model": lesson.model,
            "signals": signals,
            "weights": weights,
            "cases": cases,
        }
        more = {"repeats": fold.rebuys, "shortlist": self.shortlist}
        return past.sharing(MixScorer(fold.train, **past.visit_fields() | own | more))
