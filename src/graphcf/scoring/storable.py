"""What a model folder can hold: scorers, and the parts that they are made of."""

from dataclasses import fields
from typing import Any, ClassVar, Self

from scipy.sparse import csr_array


class Storable:
    """It is stored under its `kind`, by default its name, and loads wherever it has been imported.

    Its `state` may hold arrays, sparse matrices, plain values, other storables, and dicts of those.
    """

    by_kind: ClassVar[dict[str, type[Storable]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.kind = vars(cls).get("kind", cls.__name__)
        Storable.by_kind[cls.kind] = cls

    def state(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def restored(cls, state: dict[str, Any], train: csr_array) -> Self:
        """`train` is stored once, for all the scorers of a model."""
        raise NotImplementedError


class Plain(Storable):
    """A dataclass whose fields are its state."""

    def state(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def restored(cls, state: dict[str, Any], train: csr_array) -> Self:
        return cls(**state)
