"""params.yaml: its sections, and how it is read. docs/params.md explains each key."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainValidator,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.tokens import AnchorToken

from sdulearn.core.errors import InputError, suggestion
from sdulearn.core.records import Section
from sdulearn.experiments.entries import (
    AnyDataset,
    MethodEntry,
    Share,
    check_names,
    read_dataset,
    resolve_method,
)
from sdulearn.models.method import Method
from sdulearn.models.method_table import METHODS
from sdulearn.models.spaces import Setting

# A name becomes part of paths and of the stages' commands.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
NormName = Literal["l2", "linf", "l1"]

REPLAYED_METHOD = "pair"
"""What the replay fits to its answers. It tunes itself, and allows for chosen pairs."""


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("a name is listed twice")
    return names


def _rising(counts: list[int]) -> list[int]:
    if counts != sorted(set(counts)):
        raise ValueError("list the numbers from the smallest to the largest, each once")
    return counts


Selection = Annotated[list[Name], Field(min_length=1), AfterValidator(_distinct)]


class Run(Section):
    datasets: Selection
    methods: Selection
    skip: dict[Name, list[Name]] = {}


class Pairs(Section):
    prior: Share
    wrong_answers: Annotated[float, Field(ge=0, lt=0.5)]
    few_labels: Annotated[int, Field(ge=2)]
    test_share: Share
    most_test_rows: PositiveInt
    seed: NonNegativeInt

    def at_prior(self, prior: float | None) -> Self:
        """These settings for a data set's own class share. One of many classes has none."""
        return self if prior is None else self.model_copy(update={"prior": prior})


class Threat(Section):
    epsilon: NonNegativeFloat
    norm: NormName


class Tune(Section):
    trials: PositiveInt
    folds: Annotated[int, Field(ge=2)]
    most_pairs: PositiveInt
    attacked_weight: Annotated[float, Field(ge=0, le=1)]
    seed: NonNegativeInt
    workers: PositiveInt = 1
    cheaper: dict[str, Setting] = {}


class Attack(Section):
    steps: PositiveInt
    restarts: NonNegativeInt
    black_box_rows: PositiveInt
    black_box_queries: PositiveInt
    curve: list[NonNegativeFloat]
    other_norms: dict[NormName, NonNegativeFloat]
    rows: PositiveInt | None = None
    paper_step: Annotated[float, Field(gt=0)] | None = None


class Ablate(Section):
    seeds: PositiveInt
    test_rows: PositiveInt
    steps: PositiveInt
    datasets: list[Name] | None = None


class Replay(Section):
    answers: Annotated[list[PositiveInt], Field(min_length=1), AfterValidator(_rising)]
    seeds: PositiveInt
    most_rows: PositiveInt
    datasets: list[Name] | None = None


class Budget(Section):
    """What one data set gets in place of the other sections' values, to fit a time limit."""

    trials: PositiveInt | None = None
    most_pairs: PositiveInt | None = None
    full_search: list[Name] = []
    """Methods that `trials` and `most_pairs` do not apply to."""
    settings: dict[str, Setting] = {}
    """These replace the values under `settings` of every method that has them there."""
    sweeps: list[str] | None = None
    """The only ablations to run."""
    subsample: dict[Name, Share] = {}
    """For a method, the share of the pairs and of the unlabeled rows that it is trained on."""

    def search_sizes(self, method: str | None) -> dict[str, int | None]:
        """What replaces `tune`'s values for a method, or for most. None replaces nothing."""
        if method in self.full_search:
            return {"trials": None, "most_pairs": None}
        return {"trials": self.trials, "most_pairs": self.most_pairs}

    def share_of_rows(self, method: str) -> float:
        return self.subsample.get(method, 1.0)


class Paper(Section):
    page: bool = False
    experiments: list[Literal["convergence", "grid"]] = []


class Tracking(Section):
    experiment: Annotated[str, Field(min_length=1)]


class Params(Section):
    run: Run
    seeds: PositiveInt
    device: str
    threat: Threat
    pairs: Pairs
    tune: Tune
    attack: Attack
    ablate: Ablate
    replay: Replay | None = None
    budgets: dict[Name, Budget] = {}
    paper: Paper = Paper()
    tracking: Tracking
    methods: dict[Name, MethodEntry] = {}
    datasets: dict[Name, Annotated[AnyDataset, PlainValidator(read_dataset)]]

    @property
    def method_names(self) -> list[str]:
        """The built-in methods, and then those that this file adds."""
        return list(dict.fromkeys([*METHODS, *self.methods]))

    def method(self, name: str) -> Method:
        return resolve_method(name, self.methods)

    def budget(self, dataset: str) -> Budget:
        return self.budgets.get(dataset, Budget())

    def tune_on(self, dataset: str, method: str | None = None) -> Tune:
        """The section `tune`, within the data set's budget for a method or for most methods."""
        sizes = self.budget(dataset).search_sizes(method)
        return self.tune.model_copy(update={key: size for key, size in sizes.items() if size})

    def method_on(self, dataset: str, name: str) -> Method:
        """The method, within the data set's budget."""
        method = self.method(name)
        budget = self.budget(dataset)
        settings = {key: budget.settings.get(key, value) for key, value in method.settings.items()}
        sweeps = method.ablate if budget.sweeps is None else budget.sweeps
        ablate = {sweep: values for sweep, values in method.ablate.items() if sweep in sweeps}
        return replace(method, settings=settings, ablate=ablate)

    def skips(self, dataset: str, method: str) -> bool:
        return method in self.run.skip.get(dataset, ())

    def replay_on(self, dataset: str) -> Replay | None:
        """The section `replay`, if there is one and it selects this data set."""
        if self.replay is None or self.replay.datasets is None or dataset in self.replay.datasets:
            return self.replay
        return None

    @model_validator(mode="after")
    def _check_selection(self) -> Self:
        check_names(self.methods)
        _check_selected("datasets", self.run.datasets, list(self.datasets))
        _check_selected("methods", self.run.methods, self.method_names)
        return self


def _check_selected(section: str, selected: list[str], known: list[str]) -> None:
    for name in selected:
        if name not in known:
            raise ValueError(
                f"run.{section} names {name}, which has no entry under {section}. "
                + suggestion(name, known)
            )


def read_yaml(path: Path) -> Any:
    """YAML 1.2, as DVC reads it: PyYAML would take 1e-05 for text."""
    try:
        return YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def refuse_anchors(path: Path = Path("params.yaml")) -> None:
    """`dvc exp run -S` silently loses a change to an entry that has one."""
    text = path.read_text(encoding="utf-8")
    for token in YAML(typ="safe", pure=True).scan(text) if "&" in text else ():
        if isinstance(token, AnchorToken):
            raise InputError(
                f"{path}, line {token.start_mark.line + 1} has the anchor &{token.value}, whose "
                "changes DVC may lose. Write the value out in each place."
            )


def load_params(path: Path = Path("params.yaml")) -> Params:
    try:
        return Params.model_validate(read_yaml(path))
    except FileNotFoundError:
        raise InputError(f"There is no {path} here. Run this in the project's folder.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_describe, error.errors()))}") from None


def _describe(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    return f"{key or 'the file'} is {error['input']!r}, but {error['msg'].lower()}"


def as_key(name: str, value: object) -> str:
    """A setting as it is typed in params.yaml, such as `first_row: 1`."""
    if name == "method":
        return f"the method {value}"
    if name == "y":
        return "`sdulearn register --labels`"
    if name == "n_classes":
        return "the data set's key classes"
    if value is None:
        return f"the key {name}"
    return f"`{name}: {json.dumps(value, ensure_ascii=False)}`"
