"""The rules by which a log's rows are read and understood."""

from dataclasses import field
from typing import Any, Literal

from graphcf.data.read.columns import Column
from graphcf.settings import Configurable

COLUMNS = "user", "item", "rating", "time", "quantity", "propensity"
Role = Literal["goal", "interest", "removal", "refund", "ignored"]


class Reading(Configurable):
    """docs/input-files.md explains each setting."""

    section = "data."

    user: Column = None
    item: Column = None
    rating: Column = None
    time: bool | Column = None
    time_of_day: bool | Column = None
    time_format: str | None = None
    quantity: Column = None
    propensity: Column = None
    event: bool | Column = None
    goal: str | int | list[str | int] | None = None
    kinds: dict[str | int, Role] = field(default_factory=dict)
    order: bool | Column = None
    ordered: bool = False
    format: str = "auto"
    encoding: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    exact_ids: bool = False
    mixed_files: bool = False
    keep_all: bool = False
    min_rating: float | None = None
    rules: Literal[2, 3] = 3  # 2 reads and splits as 0.2.0 did, so that stored runs keep their data

    def options(self) -> dict[str, Any]:
        """For `read_log`."""
        options = {name: getattr(self, name) for name in COLUMNS}
        options |= {"time": None, "with_time": False} if self.time is False else {"with_time": True}
        names = ["time_of_day", "time_format", "date_order", "format", "encoding", "exact_ids"]
        names += ["mixed_files", "rules", "order"]
        options["event"] = False if self.keep_all and self.event is None else self.event
        return options | {"with_values": not self.keep_all} | {n: getattr(self, n) for n in names}


class SettledReading(Reading):
    """With what the log itself settled, such as its `date_order`. A saved model keeps this.

    `lowest_like` is the middle of the ratings' scale, and `until` the log's last moment in days
    since 1970. With `rebuys`, an item that a user has may be offered again.
    """

    kinds: dict[str, Role] = field(default_factory=dict)  # type: ignore[assignment]
    lowest_like: float | None = None
    until: float | None = None
    rebuys: bool = False
