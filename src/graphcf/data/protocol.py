"""The settings that say how a model is tested."""

from typing import Literal

from graphcf.settings import Configurable, Count, Positive, Share, Weight, Whole

Kind = Literal["random", "last_span", "leave_last_out", "time", "inverse_popularity", "given"]
BY_TIME = "last_span", "leave_last_out", "time"
_USUAL_SHARE, _CARVED_SHARE = 0.1, 0.02


class Protocol(Configurable):
    """docs/evaluation.md says how each split works."""

    section = "data."

    rebuys: bool = False
    min_user_items: Count = 1
    min_item_users: Count = 1
    span_days: Positive | Literal["auto"] | None = "auto"
    split: Kind | None = None
    valid_share: Share | None = None
    test_share: Share = _USUAL_SHARE
    train_share: Share | None = None
    drop_cold_items: bool = False
    noise: Weight = 0.0
    split_seed: Whole = 0

    @property
    def has_own_shares(self) -> bool:
        """A share of one's own asks for a split that has shares, which the last span has not."""
        is_usual = {self.valid_share, self.test_share} <= {None, 0, _USUAL_SHARE}
        return not is_usual or self.train_share is not None

    def shares(self, kind: Kind) -> tuple[float, float]:
        """Of validation and of the test."""
        usual = _CARVED_SHARE if kind == "given" else _USUAL_SHARE
        return usual if self.valid_share is None else self.valid_share, self.test_share

    def usual(self) -> Protocol:
        """The same log and lists, tested in the default way."""
        kept = "rebuys", "min_user_items", "min_item_users", "span_days"
        return Protocol(**{name: getattr(self, name) for name in kept})
