"""Classes whose annotated attributes are checked keyword arguments."""

import sys
from annotationlib import Format, get_annotations
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, get_type_hints

from annotated_types import Ge, Gt, Interval
lazy from pydantic import TypeAdapter, ValidationError

from graphcf.errors import UserError

Count = Annotated[int, Ge(1)]
Whole = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
Weight = Annotated[float, Ge(0)]
Share = Annotated[float, Interval(ge=0, lt=1)]
Unit = Annotated[float, Interval(ge=0, le=1)]

_RULES: Any = {"arbitrary_types_allowed": True, "allow_inf_nan": False}


def checked(name: str, value: Any, kind: Any) -> Any:
    """Return the value as that type, or say what the setting allows."""
    try:
        # Inside a tuple, the rules also reach a kind that is a dataclass.
        return TypeAdapter(tuple[kind], config=_RULES).validate_python((value,))[0]
    except ValidationError as error:
        rules = (detail["msg"].removeprefix("Input should be ") for detail in error.errors())
        raise UserError(f"{name} is {value!r}, but should be {' or '.join(rules)}.") from None


def _evaluated(annotation: Any, owner: type) -> Any:
    """With its texts and forward references resolved. A type that only checkers import is Any."""
    if "ClassVar" in str(annotation):
        return ClassVar
    holder = SimpleNamespace(__annotations__={"value": annotation})
    names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    try:
        return get_type_hints(holder, names, include_extras=True)["value"]
    except NameError:
        return Any


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class Configurable:
    """Makes each subclass a dataclass, so a setting's name, range and default stand on one line.

    List it before a torch or Lightning base class.
    """

    section: ClassVar[str] = ""  # where the command line has these settings

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        inherited = getattr(cls, "__dataclass_fields__", {})
        declared = get_annotations(cls, format=Format.FORWARDREF)
        own = {name: _evaluated(annotation, cls) for name, annotation in declared.items()}
        for name in inherited.keys() & vars(cls).keys() - own.keys():
            own[name] = inherited[name].type  # Without it, the new default would be ignored.
        for name in own:
            if isinstance(value := vars(cls).get(name), Configurable):  # Models must not share it.
                setattr(cls, name, field(default_factory=partial(deepcopy, value)))
        cls.__annotations__ = own
        dataclass(cls, kw_only=True, eq=False, repr=False)

    def __new__(cls, *_: Any, **__: Any) -> Self:
        self = super().__new__(cls)
        # A dataclass does not initialise its bases, and a module must be before it gets children.
        super(Configurable, self).__init__()
        return self

    def __post_init__(self) -> None:
        for setting in fields(self):  # type: ignore[arg-type]
            name = self.section + setting.name
            setattr(self, setting.name, checked(name, getattr(self, setting.name), setting.type))
        self.check()

    @classmethod
    def unchecked(cls, values: Mapping[str, Any]) -> Self:
        """From values that were checked before, such as stored ones. The rest are defaults."""
        self = cls.__new__(cls)
        made = (each for each in fields(cls) if each.name not in values)  # type: ignore[arg-type]
        vars(self).update(
            {f.name: f.default_factory() for f in made if callable(f.default_factory)}
        )
        vars(self).update(values)
        return self

    def only[Part: Configurable](self, part: type[Part]) -> Part:
        """Just the settings that this has from one of its bases."""
        return part.unchecked({each.name: getattr(self, each.name) for each in fields(part)})  # type: ignore[arg-type]

    def check(self) -> None:
        """Raise `UserError` for settings that make no sense together."""
