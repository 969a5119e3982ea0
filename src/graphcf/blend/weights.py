"""A blend's weights for each case: lists with or without repeats, and with or without a basket."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.signal import Signal

Case = Literal["new", "mixed", "basket_new", "basket_mixed", "guest"]
CASES: tuple[Case, ...] = ("new", "mixed", "basket_new", "basket_mixed", "guest")
Weights = dict[str, float]  # by a signal's name, or that name after `ON_BASKET`

ON_BASKET = "basket."
_BESIDE_A_BASKET = 0.5  # what is left of the other signals' priors


def case_of(repeats: bool, has_basket: bool = False, is_known: bool = True) -> Case:
    if not has_basket:
        return "mixed" if repeats else "new"
    return "guest" if not is_known else "basket_mixed" if repeats else "basket_new"


def priors(signals: Mapping[str, Signal], case: Case) -> Weights:
    """The terms that a case has, at the weights that its regression starts from."""
    has_basket, weights = case not in ("new", "mixed"), {}
    for name, signal in signals.items():
        is_idle = signal.is_for_baskets or (signal.is_for_repeats and not case.endswith("mixed"))
        if not (is_idle or (case == "guest" and signal.is_personal)):
            weights[name] = signal.start(signals.values()) * (_BESIDE_A_BASKET if has_basket else 1)
        if has_basket and signal.basket_prior is not None:
            weights[ON_BASKET + name] = signal.basket_prior
    return weights


def weighted_sum(weights: Weights, signals: NDArray) -> NDArray:
    """From (terms, users, candidates) to (users, candidates)."""
    return np.einsum("s,suc->uc", np.fromiter(weights.values(), np.float32), signals)
