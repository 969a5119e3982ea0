"""One fit of a model to one fold, with the blend around it if the recipe has one."""

import tempfile
import time
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pytorch_lightning import Callback

from graphcf import ops
from graphcf.blend import Lesson, MixScorer
from graphcf.blend.evidence import Evidence, Part, evidence
from graphcf.blend.net import Net
from graphcf.blend.regression import fitted_net, fitted_weights, without_idle_tables
from graphcf.blend.weights import Case, Weights, case_of
from graphcf.evaluation.holdout import Holdout, Scores, baseline_scores
from graphcf.models import Model, Ranker
from graphcf.models.ranking import Fitted, rank_holdout
from graphcf.scoring.scorers import Scorer
from graphcf.training.continuing import Continue
from graphcf.training.curves import Curves
from graphcf.training.datamodule import DataModule
from graphcf.training.recipe import Recipe

_ENOUGH_USERS = 1000  # with a held-out item, for steady weights


@dataclass(frozen=True)
class Fit:
    """A blend is `fitted` at its prior weights. Held-out parts give `evidence` for each case, and
    that gives the `weights` of the tested case, the `net` beside them, and the other `cases`.
    """

    recipe: Recipe
    data: DataModule
    fitted: Fitted
    weights: Weights | None = None
    net: Net | None = None
    cases: dict[Case, Weights] = field(default_factory=dict)
    evidence: tuple[Evidence, ...] = ()
    start: Continue | None = None  # for a later fit
    idle: frozenset[str] = frozenset()  # signals that a later fit can do without
    blend_seconds: float = 0.0

    @classmethod
    def first(
        cls,
        recipe: Recipe,
        model: Ranker,
        data: DataModule,
        checkpoint: Path,
        curves: Curves,
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """The fit in which validation chooses the epoch and the blend's weights."""
        unfitted = deepcopy(model) if recipe.members else model
        trainer = recipe.trainer
        own = recipe
        if recipe.members and trainer["check_val_every_n_epoch"] == trainer["max_epochs"]:
            own = recipe.with_trainer(limit_val_batches=0)  # There is no epoch to choose.
        fitted = own.fit(model, data, checkpoint, curves, callbacks=callbacks)
        start = time.perf_counter()
        fit = cls._around(recipe, model, data, fitted)
        fit = replace(fit, evidence=fit._earlier_evidence(unfitted)).taught("valid")
        return replace(fit, blend_seconds=time.perf_counter() - start)

    @classmethod
    def _around(
        cls,
        recipe: Recipe,
        model: Ranker,
        data: DataModule,
        fitted: Fitted,
        idle: Collection[str] = (),
    ) -> Self:
        goes_on = recipe.members and recipe.members.later_share and isinstance(model, Model)
        start = Continue(model, data.fold) if goes_on else None  # type: ignore[arg-type]
        return cls(recipe, data, blended(recipe, model, data, fitted, idle), start=start)

    def again(
        self, model: Ranker, data: DataModule, checkpoint: Path, is_kept: bool = True
    ) -> Self:
        """A fit to more pairs, which keeps this one's weights, and its epoch or its vectors."""
        recipe, epoch = self.recipe, self.fitted.epoch
        if self.start and recipe.members and (share := recipe.members.later_share):
            fitted = self.start.fit(recipe, model, data, checkpoint, share, is_kept)  # type: ignore[arg-type]
        else:
            fitted = recipe.fit(model, data, checkpoint, Curves(), epoch)
        later = self._around(recipe, model, data, fitted._replace(epoch=epoch), self.idle)
        return replace(self, data=data, fitted=later.fitted, start=later.start)

    def without_scorer(self, data: DataModule) -> Self:
        """All that `again` needs, so that two fits' tables are never in memory together."""
        return replace(self, data=data, fitted=self.fitted._replace(scorer=Scorer(data.fold.train)))

    def taught(self, part: Part) -> Self:
        """With the tested case's weights fitted to this part, and to the earlier evidence."""
        if not isinstance(mix := self.fitted.scorer, MixScorer):
            return self
        case = case_of(self.data.fold.rebuys)
        if self.recipe.blend == "fixed" or not (found := self._evidence(part, case)):
            return replace(self, weights=self.weights or mix.weights)
        every = fitted_weights(mix, case, parts := (*self.evidence, *found))
        weights = without_idle_tables(mix, every, parts)
        has_net = self.recipe.members and self.recipe.members.has_net
        return replace(
            self,
            weights=weights,
            net=fitted_net(weights, parts) if has_net else None,
            evidence=parts,
            idle=self.idle | (every.keys() - weights.keys()),
        )

    def with_other_cases(self, part: Part) -> Self:
        """With weights for the requests that no test makes: baskets, and the other kind of list."""
        if not isinstance(mix := self.fitted.scorer, MixScorer) or self.recipe.blend == "fixed":
            return self
        cases = {}
        for case in mix.cases:
            found = self._evidence(part, case)
            cases[case] = fitted_weights(mix, case, found)
            if not found and case in ("new", "mixed"):
                cases[case] |= {k: v for k, v in (self.weights or {}).items() if k in cases[case]}
        return replace(self, cases=cases)

    def _evidence(self, part: Part, case: Case) -> tuple[Evidence, ...]:
        mix: Any = self.fitted.scorer.on(ops.arrays_on(self.fitted.device))
        found = evidence(mix, self.data.fold, part, case)
        return () if found is None else (found,)

    def _earlier_evidence(self, model: Ranker) -> tuple[Evidence, ...]:
        """Where a span has few users, the spans before it are held out too, each in its turn."""
        members, folds, fold = self.recipe.members, self.data.folds, self.data.fold
        users = int(np.count_nonzero(np.diff(fold.valid.indptr)))
        if members is None or self.recipe.blend == "fixed" or not users:
            return ()
        count = min(members.most_spans, -(-_ENOUGH_USERS // users)) - 1
        spans = [n for n in range(count, 0, -1) if 3 * folds.rows_before(n) > folds.rows_before(0)]
        quiet = self.recipe.with_trainer(enable_progress_bar=False, limit_val_batches=0)
        fit, found = None, list[Evidence]()
        with tempfile.TemporaryDirectory() as scratch:
            for number in spans:
                data = self.data.serving(folds, folds.earlier(number))
                file = Path(scratch, f"{number}.ckpt")
                own = deepcopy(model)
                fit = (
                    fit.again(own, data, file, is_kept=False)
                    if fit
                    else self._around(quiet, own, data, quiet.fit(own, data, file, Curves()))
                )
                found += fit._evidence("valid", case_of(fold.rebuys))
        return tuple(found)

    @cached_property
    def scorer(self) -> Scorer:
        mix: Any = self.fitted.scorer
        if not self.weights:
            return mix
        known = {*mix.weights, *(name for each in mix.cases.values() for name in each)}

        def own(weights: Weights) -> Weights:
            """A later fold may lack a signal that an earlier one had."""
            return {name: weight for name, weight in weights.items() if name in known}

        cases = {case: own(weights) for case, weights in self.cases.items()}
        return mix.weighted(
            own(self.weights), cases, self.net if known >= self.weights.keys() else None
        )

    def scores(self, part: Part) -> Scores:
        return self._scores(self.fitted._replace(scorer=self.scorer), self._holdout(part))

    def baseline_scores(self) -> dict[str, dict[str, float]]:
        holdout = self._holdout("test")
        return baseline_scores(self.data.fold, lambda each: self._scores(Fitted(each), holdout))

    def _holdout(self, part: Part) -> Holdout | None:
        if not getattr(fold := self.data.fold, part).nnz:
            return None
        most = self.data.most_tested()
        if part == "valid" and self.weights:  # Its weights flatter a blend, so fewer users will do.
            most = most and -(-most // 4)
        return Holdout(fold, part, most, self.recipe.measures)

    def _scores(self, fitted: Fitted, holdout: Holdout | None) -> Scores:
        if holdout is None:
            return Scores()
        return holdout.scores(rank_holdout(fitted.scorer, holdout, fitted.device))


def blended(
    recipe: Recipe, model: Ranker, data: DataModule, fitted: Fitted, idle: Collection[str] = ()
) -> Fitted:
    """The model's scorer with the recipe's signals, which are fitted to the same pairs."""
    if recipe.members is None:
        return fitted

    def member(ranker: Ranker) -> Scorer | None:
        is_twice = type(ranker) is type(model) and recipe.blend == "auto"
        return None if is_twice else replace(ranker).fitted(data.graph, fitted.device)

    lesson = Lesson(data.fold, fitted.scorer, member)
    return fitted._replace(scorer=recipe.members.fit(lesson, data.folds.size, idle))
