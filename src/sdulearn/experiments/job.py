"""One method on one data set, which is what most stages run on, and how its ablations change it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sdulearn.core.errors import InputError, RefusalError
from sdulearn.experiments.files import DatasetFiles, DatasetInfo, MethodFiles, read_dataset_info
from sdulearn.experiments.params import Pairs, Params, Tune
from sdulearn.models.method import Method
from sdulearn.models.spaces import Setting

SKIPPED = "run.skip in params.yaml leaves it out."


@dataclass(frozen=True)
class Sample:
    """How many pairs and unlabeled rows to draw, at which class share and rate of wrong answers."""

    pairs: int
    unlabeled: int
    prior: float | None
    """None if there are more than two classes."""
    wrong_answers: float


def _ratio(sample: Sample, value: Setting) -> Sample:
    """Rows in pairs to unlabeled rows, such as "1:5", at the data set's total."""
    parts = str(value).split(":")
    if len(parts) != 2 or not all(part.isdigit() and int(part) for part in parts):
        raise InputError(f'{value!r} is not a ratio. Write two whole numbers, such as "1:5".')
    paired, unlabeled = map(int, parts)
    total = 2 * sample.pairs + sample.unlabeled
    n_pairs = total * paired // (paired + unlabeled) // 2
    return replace(sample, pairs=n_pairs, unlabeled=total - 2 * n_pairs)


def _pairs(sample: Sample, value: Setting) -> Sample:
    share = _share(value, lambda v: 0 < v <= 1, "(0, 1]")
    return replace(sample, pairs=round(share * sample.pairs))


def _unlabeled(sample: Sample, value: Setting) -> Sample:
    share = _share(value, lambda v: 0 < v <= 1, "(0, 1]")
    return replace(sample, unlabeled=round(share * sample.unlabeled))


def _wrong_answers(sample: Sample, value: Setting) -> Sample:
    return replace(sample, wrong_answers=_share(value, lambda v: 0 <= v < 0.5, "[0, 0.5)"))


def _class_share(sample: Sample, value: Setting) -> Sample:
    """With half of the rows, which leaves each class room to grow."""
    prior = _share(value, lambda v: 0 < v < 1, "(0, 1)")
    if sample.prior is None:
        raise RefusalError("Changing class_share needs two classes, and this data set has more.")
    return replace(sample, pairs=sample.pairs // 2, unlabeled=sample.unlabeled // 2, prior=prior)


def _share(value: Setting, allows: Callable[[float], bool], interval: str) -> float:
    if not isinstance(value, int | float) or not allows(value):
        raise InputError(f"{value!r} is not a share. Give a number in {interval}.")
    return value


DATA_SWEEPS = {
    "ratio": _ratio,
    "pairs": _pairs,
    "unlabeled": _unlabeled,
    "wrong_answers": _wrong_answers,
    "class_share": _class_share,
}
SWEEPS_WITHOUT_LABELS = ("pairs", "unlabeled")
"""These only leave some data out. The others draw pairs anew, and so need the true labels."""

SOLVER_SWEEP = "solver"
SOLVERS = ("qsg-atsdu", "sgd-sdu", "exact-atsdu")
"""The methods that minimise the paper's objective, which that sweep exchanges for one another."""


def swept_solvers(name: str, method: Method) -> list[str]:
    """The methods that stand in for this one. Elsewhere `solver` is a plain parameter."""
    if name not in SOLVERS:
        return []
    return [str(solver) for solver in method.ablate.get(SOLVER_SWEEP, [])]


@dataclass(frozen=True)
class Job:
    params: Params
    dataset: str
    name: str
    """The method's name in params.yaml."""

    @cached_property
    def method(self) -> Method:
        return self.params.method_on(self.dataset, self.name)

    @cached_property
    def info(self) -> DatasetInfo:
        return read_dataset_info(self.dataset)

    @property
    def data_files(self) -> DatasetFiles:
        return DatasetFiles(self.dataset)

    @property
    def files(self) -> MethodFiles:
        return MethodFiles(self.dataset, self.name)

    @property
    def pairs(self) -> Pairs:
        """That section of params.yaml, for this data set. A user's answers are never flipped."""
        wrong_answers = self.params.pairs.wrong_answers if self.info.labelled else 0.0
        settings = self.params.pairs.at_prior(self.info.prior)
        return settings.model_copy(update={"wrong_answers": wrong_answers})

    @property
    def tune(self) -> Tune:
        """That section of params.yaml, for this data set."""
        return self.params.tune_on(self.dataset, self.name)

    @property
    def share_of_rows(self) -> float:
        return self.params.budget(self.dataset).share_of_rows(self.name)

    @property
    def sample(self) -> Sample:
        """What the method is trained on."""
        return Sample(
            pairs=round(self.share_of_rows * self.info.pairs),
            unlabeled=round(self.share_of_rows * self.info.unlabeled),
            prior=self.info.prior,
            wrong_answers=self.pairs.wrong_answers,
        )

    @property
    def is_skipped(self) -> bool:
        return self.params.skips(self.dataset, self.name)

    @property
    def is_searched(self) -> bool:
        return bool(self.method.search) and not self.is_skipped

    @property
    def has_ablations(self) -> bool:
        """Whether params.yaml asks for any. The data set may not allow them."""
        datasets = self.params.ablate.datasets
        is_selected = datasets is None or self.dataset in datasets
        return is_selected and bool(self.method.ablate) and not self.is_skipped

    @property
    def is_ablated(self) -> bool:
        return self.has_ablations and not self.info.withheld and not self.has_too_many_classes

    @property
    def needs_naming(self) -> bool:
        return self.info.needs_naming(self.method)

    @property
    def has_too_many_classes(self) -> bool:
        return self.info.n_classes > 2 and not self.method.takes_many_classes()

    def check_runnable(self) -> None:
        from sdulearn.expansions.capabilities import ChecksSettings  # It imports torch.

        if self.is_skipped:
            raise RefusalError(SKIPPED)
        if self.has_too_many_classes:
            raise RefusalError(
                f"It tells only two classes apart, and this data set has {self.info.n_classes}."
            )
        if self.method.labels and not self.info.labelled:
            raise RefusalError("It needs labels, and this data set has none.")
        estimator = self.build({}, seed=0)
        if isinstance(estimator, ChecksSettings):
            try:
                estimator._check_settings()
            except InputError as error:
                # They passed the check stage, so it is this data set's class share that is unfit.
                raise RefusalError(str(error)) from None

    def build(self, overrides: Mapping[str, Any], *, seed: int, prior: float | None = None) -> Any:
        """An unfitted estimator. By default it is told the data set's class share."""
        return self.method.build(
            overrides,
            prior=prior or self.info.prior,
            n_classes=self.info.n_classes,
            epsilon=self.params.threat.epsilon,
            norm=self.params.threat.norm,
            device=self.params.device,
            seed=seed,
        )
