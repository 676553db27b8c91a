"""The entries under `methods` in params.yaml, which change or add to the method table."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator
from ruamel.yaml import YAML

from sdulearn.errors import InputError, suggestion
from sdulearn.methods.method import Method
from sdulearn.methods.spaces import Choices, Range, Setting, range_or_choices
from sdulearn.methods.table import METHODS
from sdulearn.records import Section

_Values = Annotated[Range | Choices, PlainValidator(range_or_choices)]


class MethodEntry(Section):
    """A section that is left out keeps the method's own."""

    method: str | None = None
    """For a second setting of a built-in method: that method's name."""
    estimator: str | None = None
    """For a user's own estimator: its import path."""
    description: str | None = None
    robust: bool | None = None
    settings: dict[str, Setting] | None = None
    search: dict[str, _Values] | None = None
    ablate: dict[str, Annotated[list[Setting], Field(min_length=1)]] | None = None

    @model_validator(mode="after")
    def _check_consistent(self) -> Self:
        if self.method is not None and self.estimator is not None:
            raise ValueError("it has both method and estimator; remove one")
        if self.method is not None and self.method not in METHODS:
            raise ValueError(f"unknown method {self.method}. {suggestion(self.method, METHODS)}")
        if self.robust is not None and self.estimator is None:
            raise ValueError("robust goes with estimator, as a built-in method has its own")
        both = (self.settings or {}).keys() & (self.search or {}).keys()
        if both:
            raise ValueError(f"{min(both)} is in both settings and search; remove it from one")
        return self


def check_names(entries: Mapping[str, MethodEntry]) -> None:
    """A built-in name keeps its meaning, and any other must say what it is."""
    for name, entry in entries.items():
        is_new = entry.method is not None or entry.estimator is not None
        if is_new and name in METHODS:
            raise ValueError(f"methods: {name} is a built-in method. Give yours another name")
        if not is_new and name not in METHODS:
            raise ValueError(
                f"methods: unknown name {name}. {suggestion(name, METHODS)} For a new method, give "
                "its method or its estimator."
            )


def resolve_method(name: str, entries: Mapping[str, MethodEntry]) -> Method:
    """The method that a name stands for, after what its entry changes."""
    entry = entries.get(name, MethodEntry())
    if entry.estimator is not None:
        base = Method(
            estimator=entry.estimator,
            description="an estimator of this project's own",
            robust=bool(entry.robust),
        )
        settings = entry.settings or {}
    elif entry.method is not None:
        base = resolve_method(entry.method, entries)
        base = replace(base, description=f"{entry.method} with other settings")
        settings = base.settings | (entry.settings or {})
    else:
        base = METHODS[name]
        settings = base.settings if entry.settings is None else entry.settings

    # Where the entry fixes what the method would search, or the reverse, the entry wins.
    search = entry.search
    if search is None:
        search = {key: values for key, values in base.search.items() if key not in settings}
    return replace(
        base,
        description=entry.description or base.description,
        settings={key: value for key, value in settings.items() if key not in search},
        search=search,
        ablate=base.ablate if entry.ablate is None else entry.ablate,
    )


def default_entry(name: str) -> str:
    """The entry under `methods` in params.yaml that would change nothing."""
    if name not in METHODS:
        raise InputError(f"There is no method {name}. {suggestion(name, METHODS)}")
    method = METHODS[name]
    search = {
        key: values.model_dump(exclude_defaults=True) for key, values in method.search.items()
    }
    entry = {"settings": method.settings, "search": search, "ablate": method.ablate}
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    text = io.StringIO()
    yaml.dump({name: entry}, text)
    return text.getvalue().rstrip()
