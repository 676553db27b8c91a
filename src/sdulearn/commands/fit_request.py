"""What `sdulearn fit` is asked for, and which method that calls for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sdulearn.commands.training import AUTO
from sdulearn.errors import InputError, setting, suggestion
from sdulearn.methods.method import LabelAccess
from sdulearn.methods.table import METHODS
from sdulearn.tabular.answers import Answers
from sdulearn.tabular.spec import TableSpec
from sdulearn.tabular.task import Task, load_task

_OFFERED_METHODS = [AUTO, *(name for name, row in METHODS.items() if not row.reference)]
# The methods that learn many classes, and from groups.
_PAIR_METHODS = ("pair", "pair-robust", "pair-trees", AUTO)


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    """The arguments of `sdulearn fit`."""

    points: Path
    pairs: Sequence[Path]
    output: Path
    spec: TableSpec
    label_column: str | None = None
    labels: Path | None = None
    groups: Path | None = None
    n_classes: int | str
    method: str | None
    epsilon: float | None = None
    norm: str = "l2"
    prior: float | None = None
    seed: int
    device: str
    review: Path | None = None
    verbose: bool = False

    def load_task(self, *, is_unfinished: bool = False) -> Task:
        return load_task(
            self.points,
            self.pairs,
            self.spec,
            label_column=self.label_column,
            labels=self.labels,
            groups=self.groups,
            is_unfinished=is_unfinished,
        )


def check_request(request: FitRequest) -> None:
    """Refuse what can be seen to be wrong before any file is read."""
    if request.labels is not None and request.label_column is not None:
        raise InputError(f"Give either {setting('labels')} or {setting('label_column')}.")
    if request.prior is not None and request.n_classes != 2:
        raise InputError(f"{setting('prior')} is for two classes. Leave it out.")
    if request.method is not None and request.method not in _OFFERED_METHODS:
        cure = suggestion(request.method, _OFFERED_METHODS)
        raise InputError(f"There is no method {request.method}. {cure}")
    if _needs_pair_method(request) and request.method not in (None, *_PAIR_METHODS):
        raise InputError(
            f"{request.method} learns two classes, and from no groups. Use "
            f"{setting('method', 'pair')}."
        )
    needs = METHODS[request.method].labels if request.method in METHODS else None
    if needs is LabelAccess.FEW_LABELS and request.label_column is None and request.labels is None:
        raise InputError(
            f"{request.method} needs a few labels. Name their column with "
            f"{setting('label_column')}, or use {setting('method', 'pair')}."
        )
    if needs is LabelAccess.CONFIDENCES:
        raise InputError(
            f"{request.method} needs a confidence for each pair, which a pairs file does not "
            f"hold. Use {setting('method', 'pair')}."
        )


def _needs_pair_method(request: FitRequest) -> bool:
    return request.n_classes != 2 or request.groups is not None


def choose_method(request: FitRequest, answers: Answers) -> str:
    """The method that was asked for, or else one that can learn from these kinds of answer."""
    method = request.method
    if method == AUTO:
        if answers.alike.any() and not answers.alike.all() and not request.epsilon:
            return AUTO
        method = None  # Trees need both kinds of answer, and cannot be made robust.
    if method is None and _needs_pair_method(request):
        method = "pair"
    only_similar = answers.alike.all()
    only_dissimilar = not answers.alike.any()
    if method is None and only_similar and not request.epsilon:
        return "su-sl"
    if method is None and (only_similar or only_dissimilar):
        return "qsg-atsdu"
    if method is None or method == "pair":
        return "pair-robust" if request.epsilon else "pair"
    if request.epsilon and not METHODS[method].robust:
        raise InputError(
            f"{method} cannot train for {setting('epsilon')}. Use pair-robust or qsg-atsdu."
        )
    return method
