"""The base of everything that users specify: frozen, closed to unknown keys, with plain errors."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError

from paribus.core.errors import PlanError
from paribus.core.wording import listing, printable, quote, suggestion


def refuse_unknown_keys(given: list[str], known: list[str]) -> None:
    for key in given:
        if key not in known:
            advice = suggestion(key, known) or f" The keys are {listing(known, most=30)}."
            raise PlanError(f"Unknown key {quote(key)}.{advice}")


def refuse_unknown_choice(key: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise PlanError(
            f"{key} cannot be {quote(value)}.{suggestion(str(value), choices)}\n"
            f"Choose {listing(choices, 'or', most=30)}."
        )


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    if not TYPE_CHECKING:  # Type checkers keep the signature that they derive from the fields.

        def __init__(self, /, **keys: Any) -> None:
            refuse_unknown_keys(list(keys), list(type(self).model_fields))
            try:
                super().__init__(**keys)
            except ValidationError as error:
                raise PlanError(self._explain(error)) from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        key = str(first["loc"][0])
        meaning = f"{key}: {cls.model_fields[key].description}"
        if first["type"] == "missing":
            return f"The key {quote(key)} is missing.\n{meaning}"
        reason = first["msg"].replace("Input should", "It should").replace("valid tuple", "list")
        return f"{key} cannot be {printable(repr(first['input'])[:80])}. {reason}.\n{meaning}"
