"""The faster ways to train that a model or an encoder declares itself fit for."""

from enum import Flag, auto


class Supports(Flag):
    """docs/adding-a-model.md says what each one asks of a class."""

    NOTHING = 0
    BATCH_ROWS = auto()  # The step reads only the batch's rows of `encoder(batch).output`.
    COLUMNS = auto()  # The step touches tables only through `graphcf.ops` and `graphcf.nn`.
    CAPTURE = auto()  # The step does only tensor work, on state that changes between epochs.
    ALL = BATCH_ROWS | COLUMNS | CAPTURE


def supported(part: object) -> Supports:
    """A declaration also holds for subclasses, unless they add code that it does not cover."""
    for each in type(part).__mro__:
        if "supports" in vars(each):
            return Supports(vars(each)["supports"])
        members = (value for name, value in vars(each).items() if not name.startswith("__"))
        if any(hasattr(value, "__get__") for value in members):
            break
    return Supports.NOTHING
