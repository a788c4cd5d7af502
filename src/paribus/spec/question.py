"""The causal question: which columns play which part."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from paribus.core.errors import PlanError
from paribus.core.wording import quote, suggestion
from paribus.spec.checked import Checked


def _plain(value: Any) -> Any:
    """NumPy and pandas values as the Python values that they hold."""
    return value.tolist() if hasattr(value, "tolist") else value


def _as_tuple(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, str | int | float):
        return (value,)
    return (
        tuple(sorted(value, key=str)) if isinstance(value, set) else tuple(value) if isinstance(value, list) else value
    )


Level = Annotated[bool | int | float | str, BeforeValidator(_plain)]
Names = Annotated[Sequence[str], BeforeValidator(_as_tuple)]


class Question(Checked):
    outcome: str
    """The column of the outcome, continuous or binary."""
    treatment: str
    """The column of the treatment."""
    confounders: Names = ()
    """The columns to adjust for."""
    categorical: Names = ()
    """The confounders whose number codes are categories. Text columns are so anyway."""
    treated: Level | None = None
    """The treated level. Required unless the levels are 0/1, true/false or yes/no."""
    control: Level | None = None
    """The control level. Required when the treatment has more than two."""
    event_level: Level | None = None
    """The level of a two-valued outcome that is the event. Required as treated is."""
    weights: str | None = None
    """The column of sampling weights."""
    cluster: str | None = None
    """The column that groups rows which are not independent."""
    missing_codes: Mapping[str, Annotated[Sequence[Level], BeforeValidator(_as_tuple)]] = {}
    """For each column, the values that stand for a gap."""

    @property
    def columns(self) -> list[str]:
        named = [self.outcome, self.treatment, *self.confounders, self.weights, self.cluster]
        return list(dict.fromkeys(name for name in named if name is not None))

    @property
    def coded(self) -> list[str]:
        """The columns whose values are names, even if they look like numbers."""
        return [*self.categorical, *([] if self.cluster is None else [self.cluster])]

    @model_validator(mode="after")
    def _each_column_has_one_part(self) -> Self:
        if self.outcome == self.treatment:
            raise PlanError(f"{quote(self.outcome)} is both the outcome and the treatment.\nName two columns.")
        for part, name in (("outcome", self.outcome), ("treatment", self.treatment)):
            if name in self.confounders:
                raise PlanError(f"The {part} {quote(name)} is among the confounders.\nTake it out of confounders.")
            if name in (self.weights, self.cluster):
                key = "weights" if name == self.weights else "cluster"
                raise PlanError(f"The {part} {quote(name)} is also given as {key}.\nName another column there.")
        for name, times in Counter(self.confounders).items():
            if times > 1:
                raise PlanError(f"{quote(name)} is listed {times} times in confounders.\nList it once.")
        for key, names, allowed, where in (
            ("categorical", self.categorical, self.confounders, "a confounder"),
            ("missing_codes", self.missing_codes, self.columns, "a column of the question"),
        ):
            for name in names:
                if name not in allowed:
                    raise PlanError(
                        f"{key} names {quote(name)}, which is not {where}.{suggestion(name, allowed)}\n"
                        f"Add it to confounders, or take it out of {key}."
                    )
        return self
