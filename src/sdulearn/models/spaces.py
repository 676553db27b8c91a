"""The values that a search may try for a parameter."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from sdulearn.core.records import Section

Setting = bool | int | float | str | None
"""The value of an estimator's parameter, as far as a YAML file can hold one."""


class Range(Section):
    """The numbers from `low` to `high`."""

    low: float
    high: float
    log: bool = False
    whole: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"low ({self.low}) must be above 0 on a log scale")
        return self

    def at(self, share: float) -> Setting:
        """The value that lies a share of the way from `low` to `high`."""
        if self.log:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        return round(value) if self.whole else value

    @property
    def extremes(self) -> list[Setting]:
        """Values that an estimator must allow, if it is to allow all."""
        return [self.at(0), self.at(1)]

    def __str__(self) -> str:
        scale = " on a log scale" if self.log else ""
        return f"from {self.low:g} to {self.high:g}{scale}"


class Choices(Section):
    """A list of values, in no order."""

    choices: Annotated[list[Setting], Field(min_length=1)]

    def at(self, share: float) -> Setting:
        """The value that lies a share of the way through the list."""
        return self.choices[int(share * len(self.choices))]

    @property
    def extremes(self) -> list[Setting]:
        """Values that an estimator must allow, if it is to allow all."""
        return self.choices

    def __str__(self) -> str:
        return f"among {', '.join(map(str, self.choices))}"


SearchSpace = dict[str, Range | Choices]


def range_or_choices(value: Any) -> Range | Choices:
    """Read `{low, high, log, whole}` or `{choices}`, with only that kind's complaints."""
    if isinstance(value, Choices) or (isinstance(value, dict) and "choices" in value):
        return Choices.model_validate(value)
    return Range.model_validate(value)
