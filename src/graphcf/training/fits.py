"""One fit of a model to one fold, with the blend around it if the recipe has one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pytorch_lightning import Callback

from graphcf import ops
from graphcf.blend import Lesson, MixScorer
from graphcf.blend.regression import Candidates, candidates, fitted_weights
from graphcf.evaluation.holdout import Holdout, Scores, baselines
from graphcf.models import Ranker
from graphcf.models.ranking import Fitted, rank_holdout
from graphcf.scoring.scorers import Scorer
from graphcf.training.curves import Curves
from graphcf.training.datamodule import DataModule
from graphcf.training.recipe import Recipe

Part = Literal["valid", "test"]


@dataclass(frozen=True)
class Fit:
    """A blend is `fitted` at its prior weights. `evidence` from held-out parts gives `weights`."""

    recipe: Recipe
    data: DataModule
    fitted: Fitted
    weights: dict[str, float] | None = None
    evidence: tuple[Candidates, ...] = ()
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
        fitted = recipe.fit(model, data, checkpoint, curves, callbacks=callbacks)
        start = time.perf_counter()
        fit = cls(recipe, data, blended(recipe, model, data, fitted)).taught("valid")
        return replace(fit, blend_seconds=time.perf_counter() - start)

    def again(self, model: Ranker, data: DataModule, checkpoint: Path) -> Self:
        """A fit to more pairs, which keeps this one's epoch and weights."""
        fitted = self.recipe.fit(model, data, checkpoint, Curves(), self.fitted.epoch)
        fitted = blended(self.recipe, model, data, fitted)._replace(epoch=self.fitted.epoch)
        return replace(self, data=data, fitted=fitted)

    def taught(self, part: Part) -> Self:
        """With the blend's weights fitted to this part of the fold, and to the earlier evidence."""
        mix, device = self.fitted.scorer, self.fitted.device
        if not isinstance(mix, MixScorer):
            return self
        if self.recipe.blend == "fixed" or not getattr(self.data.fold, part).nnz:
            return replace(self, weights=self.weights or mix.weights)
        evidence = *self.evidence, candidates(mix.on(ops.arrays_on(device)), self.data.fold, part)
        return replace(self, weights=fitted_weights(mix, evidence), evidence=evidence)

    @cached_property
    def scorer(self) -> Scorer:
        scorer: Any = self.fitted.scorer
        return scorer.weighted(self.weights) if self.weights else scorer

    def scores(self, part: Part) -> Scores:
        return self._scores(self.fitted._replace(scorer=self.scorer), part)

    def baseline_scores(self) -> dict[str, dict[str, float]]:
        simple = baselines(self.data.fold).items()
        return {name: self._scores(Fitted(scorer), "test").overall for name, scorer in simple}

    def _scores(self, fitted: Fitted, part: Part) -> Scores:
        if not getattr(self.data.fold, part).nnz:
            return Scores()
        holdout = Holdout(self.data.fold, part, self.data.test_users, self.recipe.measures)
        return holdout.scores(rank_holdout(fitted.scorer, holdout, fitted.device))


def blended(recipe: Recipe, model: Ranker, data: DataModule, fitted: Fitted) -> Fitted:
    """The model's scorer with the recipe's signals, which are fitted to the same pairs."""
    if recipe.members is None:
        return fitted

    def member(ranker: Ranker) -> Scorer | None:
        is_twice = type(ranker) is type(model) and recipe.blend == "auto"
        return None if is_twice else replace(ranker).fitted(data.graph, fitted.device)

    lesson = Lesson(data.fold, fitted.scorer, member)
    return fitted._replace(scorer=recipe.members.fit(lesson, data.folds.pairs.counts()))
