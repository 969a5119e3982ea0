"""Fitting a blend: which members the data can afford, and their weights."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch

from graphcf import ops
from graphcf.data.split import Split
from graphcf.errors import UserError, suggest
from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.regression import Candidates, candidates, fitted_weights
from graphcf.models import Ranker
from graphcf.models.ranking import Fitted
from graphcf.models.training_free import TrainingFree
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.filters import FilterScorer
from graphcf.scoring.mix import OWN, SALES, MixScorer
from graphcf.scoring.scorers import Scorer
from graphcf.settings import Configurable, Weight, Whole
from graphcf.training.datamodule import DataModule

log = logging.getLogger(__name__)

_MOST_USERS = 5000  # in the regression
_OTHERS = "filter", "ease"
_SIGNALS = "model", *_OTHERS, "popularity", "recent_items", *SALES, *OWN


class Members(Configurable):
    """What a model is blended with. `weights` are where the regression starts."""

    section = "members."

    filter: TrainingFree
    ease: TrainingFree
    most_filter_work: Weight
    most_ease_items: Whole
    weights: dict[str, float]

    def check(self) -> None:
        for name in self.weights.keys() - set(_SIGNALS):
            raise UserError(f"A blend has no signal '{name}'.{suggest(name, _SIGNALS)}")

    def too_costly(self, data: DataModule) -> dict[str, str]:
        """The members whose cost grows with the square of the data, where that is too much."""
        (users, items, pairs), reasons = data.pairs.counts(), {}
        if (work := users * pairs * self.filter.passes) > self.most_filter_work:
            reasons["filter"] = (
                f"users x pairs x order is {work:.2g}, over "
                f"members.most_filter_work={self.most_filter_work:g}"
            )
        if items > self.most_ease_items:
            reasons["ease"] = (
                f"{items:,} items, over members.most_ease_items={self.most_ease_items}"
            )
        return reasons


@dataclass
class Blend:
    """One job's blend. Its first use settles the signals and their weights, which refits keep."""

    members: Members
    share: float | Literal["auto"]
    left_out: dict[str, str] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    _usual: dict[str, float] = field(default_factory=dict)
    _evidence: list[Candidates] = field(default_factory=list)

    def around(self, model: Ranker, fitted: Fitted, data: DataModule) -> Fitted:
        """The model's scorer, with the other members fitted on the same pairs."""
        if not self.share:
            return fitted
        split, is_first = data.parts, not self.weights
        if is_first:
            self.weights = self._usual = self._usual_weights(model, fitted.scorer, data)
        others = {n: self._member(n, data, fitted.device) for n in _OTHERS if n in self.weights}
        edges, ages = split.visits or (None, None)
        self._latest = fitted._replace(
            scorer=MixScorer(split.train, edges, ages, self._usual, fitted.scorer, **others)
        )
        if is_first and split.valid.nnz:
            self.learn_from(split, "valid")
        elif is_first and self.share == "auto":
            log.info("There is no validation part, so the blend keeps members.weights.")
        # A member without weight would only cost time.
        idle: dict[str, Any] = {name: None for name in others if not self.weights[name]}
        weights = {name: weight for name, weight in self.weights.items() if name not in idle}
        mix: Any = self._latest.scorer
        return fitted._replace(scorer=replace(mix, weights=weights, **idle))

    def learn_from(self, split: Split, part: Literal["valid", "test"]) -> None:
        """Fit the weights to this part, which the latest members never saw, and earlier ones."""
        if self.share == "auto":
            mix: Any = self._latest.scorer.on(ops.arrays_on(self._latest.device))
            self._evidence.append(candidates(mix, Holdout(split, part, _MOST_USERS)))
            self.weights = fitted_weights(self._usual, self._evidence)

    def _usual_weights(self, model: Ranker, scorer: Scorer, data: DataModule) -> dict[str, float]:
        if self.share != "auto":
            return {"model": round(1 - self.share, 9), "filter": self.share}
        self.left_out, visits = self.members.too_costly(data), data.parts.visits
        names = ["model", "popularity"]
        for name in reversed(_OTHERS):
            if name not in self.left_out and type(getattr(self.members, name)) is not type(model):
                names.insert(1, name)
        if is_dated := visits is not None and visits.ages is not None:
            names += [*SALES] + ["recent_items"] * (type(scorer) is DotScorer)
        if data.parts.rebuys:
            names += OWN if is_dated else OWN[:2]
        usual = {name: self.members.weights.get(name, 0.0) for name in names}
        # Recent sales stand in for all-time popularity, which then only corrects them.
        usual["popularity"] -= sum(usual.get(name, 0) for name in SALES) * 0.75
        return usual

    def _member(self, name: str, data: DataModule, device: torch.device) -> Scorer:
        scorer = replace(getattr(self.members, name)).fitted(data.graph, device)
        return scorer.without_identity() if isinstance(scorer, FilterScorer) else scorer
