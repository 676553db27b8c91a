"""The entries under `datasets` and `methods` in params.yaml."""

import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeGuard

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    PositiveInt,
    model_validator,
)
from ruamel.yaml import YAML

from sdulearn.core.errors import InputError, suggestion
from sdulearn.core.records import Section
from sdulearn.core.settings import MAX_CLASSES
from sdulearn.experiments.files import file_digest, project_root
from sdulearn.models.method import Method
from sdulearn.models.method_table import METHODS
from sdulearn.models.spaces import Choices, Range, Setting, range_or_choices
from sdulearn.tables.io.paths import split_sheet

Share = Annotated[float, Field(gt=0, lt=1)]

_Values = Annotated[Range | Choices, PlainValidator(range_or_choices)]


def _check_many(classes: Any) -> Any:
    if classes is None:
        return None
    if not isinstance(classes, int | list):
        raise ValueError("give the number of classes, or list them")
    count = classes if isinstance(classes, int) else len(classes)
    if count < 3:
        raise ValueError("it takes three classes or more; for two, use positive and negative")
    if count > MAX_CLASSES:
        raise ValueError(f"the limit is {MAX_CLASSES} classes")
    if not isinstance(classes, int) and len(set(map(str, classes))) < count:
        raise ValueError("a class is listed twice")
    return classes


class Dataset(Section):
    not_for_fetch: ClassVar[set[str]] = {"scaling", "pairs", "unlabeled", "prior"}
    """The keys that only the pairs stage reads."""

    @property
    def files(self) -> dict[str, str]:
        """The user's files, each under its key. The points may be a folder of pictures."""
        return {}


class PublicData(Dataset):
    """A data set of the catalog. `positive`, `negative` and `classes` name its own classes."""

    source: str
    positive: list[int] = []
    negative: list[int] = []
    classes: Annotated[list[int] | int | None, BeforeValidator(_check_many)] = None
    """For more than two classes: those to keep, or the number of all."""
    scaling: Literal["feature", "shared", "none"] = "feature"
    pairs: PositiveInt
    unlabeled: NonNegativeInt

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        _check_one_task(self)
        if self.classes is None and not (self.positive and self.negative):
            raise ValueError("give positive and negative, or classes for more than two")
        return self


class OwnData(Dataset):
    """A user's files. The keys are the options of `sdulearn fit`."""

    id_column: str | None = None
    ignore: list[str] = []
    categorical: list[str] = []
    keep: list[str] = []
    text: list[str] = []
    image: list[str] = []
    text_model: Annotated[str, Field(min_length=1)] | None = None
    image_model: Annotated[str, Field(min_length=1)] | None = None
    scaling: Literal["auto", "standard", "feature", "shared", "none"] = "auto"
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    skip_rows: NonNegativeInt | None = None
    skip_footer: NonNegativeInt | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    prior: Share | None = None


class LabelledTable(OwnData):
    """A table with labels, from which the pairs are drawn."""

    table: str
    label: str
    positive: list[Setting] = []
    negative: list[Setting] = []
    classes: Annotated[list[Setting] | int | None, BeforeValidator(_check_many)] = None
    """For more than two classes: the labels to keep, or the number of all."""
    pairs: PositiveInt | None = None
    unlabeled: NonNegativeInt | None = None

    @property
    def rows(self) -> str:
        return self.table

    @property
    def files(self) -> dict[str, str]:
        return {"table": self.table}

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        _check_one_task(self)
        _check_prior(self.prior, has_two_classes=self.classes is None)
        return self


class AnsweredPairs(OwnData):
    """A table and people's answers on pairs of its rows, with no labels."""

    not_for_fetch: ClassVar[set[str]] = {"scaling", "prior", "classes"}
    points: str
    pairs: str
    classes: Annotated[int, Field(ge=2, le=MAX_CLASSES)] | Literal["auto"] = "auto"
    first_row: Literal[0, 1] | None = None
    pair_columns: list[str] = []
    answers: list[Setting] = []
    pairs_are: Literal["similar", "dissimilar"] | None = None
    skip_unknown_ids: bool = False

    @property
    def rows(self) -> str:
        return self.points

    @property
    def files(self) -> dict[str, str]:
        return {"points": self.points, "pairs": self.pairs}

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        _check_prior(self.prior, has_two_classes=self.classes in (2, "auto"))
        return self


AnyDataset = PublicData | LabelledTable | AnsweredPairs


def read_dataset(value: Any) -> AnyDataset:
    """Tell an entry's kind by its keys, so that an error has only that kind's complaints."""
    keys = value if isinstance(value, dict) else {}
    if "points" in keys:
        return AnsweredPairs.model_validate(value)
    if "table" in keys:
        return LabelledTable.model_validate(value)
    return PublicData.model_validate(value)


def _check_prior(prior: float | None, *, has_two_classes: bool) -> None:
    if prior is not None and not has_two_classes:
        raise ValueError("prior is the share of one of two classes; remove it, or classes")


def _check_one_task(entry: PublicData | LabelledTable) -> None:
    if entry.classes is not None and (entry.positive or entry.negative):
        raise ValueError("positive and negative make two classes; remove them, or classes")
    both = set(entry.positive) & set(entry.negative)
    if both:
        raise ValueError(f"class {both.pop()} is both positive and negative")


def users_file(name: str) -> Path:
    """The file that a path in params.yaml names, without the name of any sheet."""
    file, _ = split_sheet(project_root() / name)
    return file


def files_digest(entry: AnyDataset) -> str:
    """Of the user's tables, and not of any pictures."""
    paths = map(users_file, entry.files.values())
    return file_digest(*(path for path in paths if not path.is_dir()))


def has_texts_or_pictures(entry: AnyDataset) -> TypeGuard[LabelledTable | AnsweredPairs]:
    if isinstance(entry, PublicData):
        return False
    return bool(entry.text or entry.image) or users_file(entry.rows).is_dir()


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
