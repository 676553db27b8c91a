"""What `sdulearn fit` prints: what it read, what it learned, and its doubts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sdulearn.asking.asked import AskedPairs
from sdulearn.asking.checker import Checker
from sdulearn.asking.group_names import names_beside
from sdulearn.asking.items import Items, cut
from sdulearn.asking.pool import shown_items
from sdulearn.asking.sheet_layout import shown_text
from sdulearn.cli.layout import (
    Line,
    aligned,
    column_title,
    column_units,
    grid,
    listed,
    pair_figures,
    with_interval,
)
from sdulearn.cli.options import Fit
from sdulearn.core.errors import ClassCountWarning, WithheldEstimateWarning
from sdulearn.core.types import Matrix
from sdulearn.evaluation.measurement import Measurement
from sdulearn.evaluation.reasons import suggests_more_classes
from sdulearn.expansions.capabilities import (
    Certifiable,
    EstimatesAccuracy,
    EstimatesErrors,
    HasClassShare,
    LearnsManyClasses,
    MayUseGraph,
    WithholdsEstimates,
    own_epsilon,
)
from sdulearn.tables.answerers import records_of
from sdulearn.tables.answers import AnswerTable
from sdulearn.tables.classifier import TableClassifier
from sdulearn.tables.content_keys import is_content_key
from sdulearn.tables.decisions import leads
from sdulearn.tables.encoder import Encoder
from sdulearn.tables.task import Task

# With more, a second example of each would push the rest off the screen.
_MAX_CLASSES_WITH_TWO_EXAMPLES = 6
_MAX_EXAMPLE_LENGTH = 72
# As many as a person takes in at a glance.
_N_IMPORTANT_COLUMNS = 5
_N_LISTED_ANSWERERS = 10
# A column below this share would be printed as 0%.
_MIN_IMPORTANCE = 0.0005
# No number of pairs shows that there are no mistakes at all.
_MIN_PRINTED_RATE = 0.01


@dataclass(frozen=True, kw_only=True)
class FitSummary:
    options: Fit
    task: Task
    n_labels: int
    encoder: Encoder
    X: Matrix
    n_missing_cells: int
    method: str
    agreements: dict[str, float]
    """If methods were compared: the share of held-out answers that each predicts, or NaN."""
    model: TableClassifier
    assessed: Any
    """What may have estimated the accuracy: the model's estimator, or the search that tuned it."""
    class_scores: NDArray[np.float64]
    """(n_rows, n_classes), of the points."""
    importances: dict[str, float]
    """Each column's share of the scores' movement, the largest first. Empty for a wide table."""

    def checker(self) -> Checker:
        """What measures the model."""
        task = self.task
        labelled = [] if task.labels is None else np.flatnonzero(pd.notna(task.labels)).tolist()
        return Checker(
            self.X,
            self.class_scores,
            AskedPairs.in_files(task.answers),
            labelled=[*labelled, *(row for group in task.groups for row in group)],
            rng=np.random.default_rng(self.options.seed),
        )

    def caption(self, row: int) -> str:
        """A row's text, or its most telling cells. It is empty where a row has none to show."""
        if self.task.points.table.sparse_features is not None:
            return ""
        return shown_text(self._items.caption(row, list(self.importances)))

    def text(self, warnings: list[Warning]) -> str:
        options = self.options
        return aligned(
            [
                ("Points", self._points()),
                *self._columns(),
                *self._pairs(),
                *self._groups_and_labels(),
                *self._method(),
                *self._classes(),
                ("Accuracy", self._accuracy()),
                *self._recall_and_precision(),
                *self._wrong_answers(),
                *self._answerers(),
                *self._important_columns(),
                ("Units", f"epsilon and radii are {options.norm} distances in {self.model.units_}"),
                *column_units(self.encoder, model=options.output, first=self.importances),
                *self._doubts(warnings),
                (
                    "Wrote",
                    " and ".join(str(path) for path in (options.output, options.review) if path),
                ),
            ]
        )

    @cached_property
    def _items(self) -> Items:
        return shown_items(self.task, self.encoder)

    @property
    def _measurement(self) -> Measurement | None:
        return Measurement.stored_in(self.model.estimator_)

    @property
    def _class_shares(self) -> NDArray[np.float64]:
        estimator = self.model.estimator_
        if isinstance(estimator, LearnsManyClasses):
            return estimator.class_shares_
        if isinstance(estimator, HasClassShare):
            return np.array([1 - estimator.prior_, estimator.prior_])
        return np.bincount(self.class_scores.argmax(axis=1), minlength=2) / len(self.class_scores)

    @property
    def _has_two_classes(self) -> bool:
        return len(self.model.classes_) == 2

    @property
    def _has_estimate(self) -> bool:
        return isinstance(self.assessed, EstimatesAccuracy) and not math.isnan(
            self.assessed.accuracy_
        )

    def _points(self) -> str:
        encoder, points = self.encoder, self.task.points
        n_numeric, n_categorical = len(encoder.numeric), len(encoder.categorical)
        n_categorical += len(encoder.phrases)
        plain = f"{n_numeric:,} numeric and {n_categorical:,} categorical columns"
        if n_other := len(encoder.dates) + len(encoder.vectors):
            plain += f" and {n_other:,} of dates or vectors"
        embedded = {"texts": encoder.texts, "pictures": encoder.pictures}
        each = [f"{items} in {listed(names)}" for items, names in embedded.items() if names]
        columns = ", ".join(each if encoder.columns == encoder.embedded else [plain, *each])
        if not points.table.has_header:
            columns += " with no header"
        return f"{len(points):,} rows, {columns}, {self.n_missing_cells:,} missing cells filled"

    def _columns(self) -> Iterator[Line]:
        """What became of each column but the numeric ones, which are only counted."""
        encoder = self.encoder
        became = [f"{name} ({self.model.columns_[name]})" for name in encoder.names]
        first_embedded = len(became) - len(encoder.embedded)
        if encoded := became[len(encoder.numeric) : first_embedded]:
            yield "Encoded", f"{listed(encoded)}. To overrule: --categorical, --ignore"
        if encoder.embedded:
            yield "Embedded", listed(became[first_embedded:])
        if left_out := dict.fromkeys(self.task.spec.ignore, "as asked") | encoder.left_out:
            yield "Left out", listed([f"{name} ({reason})" for name, reason in left_out.items()])

    def _pairs(self) -> Iterator[Line]:
        """What was taken from each pairs file, and the options that overrule the choices."""
        answers = self.task.answers
        counts = f"{len(answers.similar):,} similar and {len(answers.dissimilar):,} dissimilar"
        if answers.chosen.any():
            counts += f" ({answers.chosen.sum():,} of them chosen)"
        matched_by = answers.finder.meaning
        if answers.finder.id_column is not None:
            matched_by = f"the column {answers.finder.id_column}"
        n_unpaired = len(self.task.points) - len(np.unique(answers.pairs))
        yield "Pairs", f"{counts}, matched by {matched_by}; {n_unpaired:,} rows are in no pair"

        overrule = "To overrule: --id-column, --first-row, --pair-columns, --answers"
        if len(answers.tables) == 1:
            yield "Taken", f"{_taken_columns(answers.tables[0])}. {overrule}"
            return
        for position, part in enumerate(answers.tables):
            yield "" if position else "Taken", f"{part.table.source}: {_taken_from(part)}"
        yield "", overrule

    def _groups_and_labels(self) -> Iterator[Line]:
        if groups := self.task.groups:
            counts = f"{len(groups):,}, with {sum(map(len, groups)):,} members"
            yield "Groups", f"{counts}. They teach, and estimate nothing"
        if self.n_labels:
            text = f"{self.n_labels:,} known"
            estimator = self.model.estimator_
            # The names of groups are those of their surest members, and so check nothing.
            are_names = self.options.labels in [names_beside(one) for one in self.options.pairs]
            if are_names:
                text += f", from {self.options.labels}"
            is_checked = not are_names and isinstance(estimator, LearnsManyClasses)
            if is_checked and not math.isnan(accuracy := estimator.label_accuracy_):
                text += f"; held out, {accuracy:.0%} of them were predicted rightly"
            yield "Labels", text

    def _method(self) -> Iterator[Line]:
        estimator = self.model.estimator_
        text = self.method
        if epsilon := own_epsilon(estimator):
            text += f", trained for epsilon {epsilon:g}"
        if isinstance(estimator, MayUseGraph) and estimator.uses_graph_:
            text += "; every row taught it, through a neighbour graph"
        if not isinstance(estimator, Certifiable):
            text += "; it has no certificate"
        yield "Method", text
        if any(map(math.isnan, self.agreements.values())):
            yield "Compared", "held-out pairs could not judge both methods, so the kernel was kept"
        elif self.agreements:
            shares = ", ".join(f"{method} {share:.1%}" for method, share in self.agreements.items())
            yield "Compared", f"held-out answers that are predicted rightly: {shares}"

    def _classes(self) -> list[Line]:
        """Each class's share and its most typical rows."""
        classes = self.model.classes_
        n_examples = 2 if len(classes) <= _MAX_CLASSES_WITH_TWO_EXAMPLES else 1
        typical = np.argsort(-leads(self.class_scores), axis=0)[:n_examples].T.tolist()
        entries = [["class", "rows", "such as"]]
        for name, share, (first, *others) in zip(classes, self._class_shares, typical, strict=True):
            entries.append([str(name), f"{share:.0%}", self._example(first)])
            entries += [["", "", self._example(row)] for row in others]

        remarks = self._naming()
        if self.options.n_classes == "auto":
            remarks = f"The answers show {len(classes)} classes. {remarks}"
        return [("Classes", grid(entries, ends_in_words=True)), ("", remarks)]

    def _example(self, row: int) -> str:
        ids = self.task.points.ids
        known_as = f"row {row + (self.options.first_row or 0)}"
        if ids and not is_content_key(ids[row]):
            known_as = ids[row]
        if not (caption := self.caption(row)):
            return known_as
        return f"{known_as}: {cut(caption, _MAX_EXAMPLE_LENGTH - min(len(known_as), 24))}"

    def _naming(self) -> str:
        if not self.n_labels:
            return "A few labels in --label-column would name them"
        if not self._has_two_classes:
            named = self.model.estimator_.named_classes_
            if unnamed := [str(name) for name in self.model.classes_ if name not in named]:
                return f"These have no known label, so their names are arbitrary: {listed(unnamed)}"
        return "The known labels named them"

    def _accuracy(self) -> str:
        assessed = self.assessed
        if self._measurement is not None:
            return str(self._measurement)
        if self.task.answers.chosen.all():
            return (
                "not estimated, since no pair counts as random. To measure it, take the step "
                "Measure of `sdulearn ask`, on its page or with --sheet and --step measure."
            )
        if isinstance(assessed, WithholdsEstimates) and assessed.withheld_reason_ is not None:
            return f"not estimated. {assessed.withheld_reason_}"
        if not self._has_estimate:
            return (
                "not estimated, since no pairs were held out. Run evaluate on new pairs or labels."
            )
        accuracy = with_interval(assessed.accuracy_, assessed.accuracy_interval_)
        superlative = "larger" if self._has_two_classes else "largest"
        return (
            f"{accuracy}, estimated from held-out pairs; always answering the {superlative} class "
            f"gets {self._class_shares.max():.1%}"
        )

    def _recall_and_precision(self) -> Iterator[Line]:
        """Of the held-out pairs, or with two classes of the smaller, which accuracy hides."""
        estimator = self.model.estimator_
        smaller = int(self._class_shares.argmin())
        if not self._has_two_classes:
            figures = estimator.pair_precision_, estimator.pair_recall_
            if not np.isnan(figures).any():
                yield "Held out", pair_figures(*figures)
        elif isinstance(estimator, EstimatesErrors) and not math.isnan(estimator.recall_[smaller]):
            name = self.model.classes_[smaller]
            text = f"about {estimator.recall_[smaller]:.0%} of the smaller class, {name}, is found"
            if not math.isnan(precision := estimator.precision_[smaller]):
                text += f"; its precision is about {precision:.0%}"
            yield "Recall", text

    def _wrong_answers(self) -> Iterator[Line]:
        estimator = self.model.estimator_
        if not isinstance(estimator, EstimatesErrors):
            return
        wrong_yes, wrong_no = np.maximum(estimator.noise_rates_, _MIN_PRINTED_RATE)
        if not math.isnan(wrong_yes):
            yield (
                "Answers",
                f'about {wrong_yes:.0%} of the votes on unlike pairs are a wrong "yes", and about '
                f'{wrong_no:.0%} of those on alike pairs a wrong "no"',
            )

    def _answerers(self) -> Iterator[Line]:
        records = records_of(self.task.answers, self.class_scores.argmax(axis=1))
        if len(records) < 2:
            return
        worst_first = sorted(records.items(), key=lambda item: item[1].informedness)
        rows = [
            [name, f"{one.n_answers:,}", f"{one.wrong_yes:.0%}", f"{one.wrong_no:.0%}"]
            for name, one in worst_first[:_N_LISTED_ANSWERERS]
        ]
        yield "Answerers", grid([["who", "answers", 'wrong "yes"', 'wrong "no"'], *rows])
        yield "", f"Of {len(records):,} people, the worst first. Wrong means against this model"

    def _important_columns(self) -> Iterator[Line]:
        largest = list(self.importances.items())[:_N_IMPORTANT_COLUMNS]
        entries = [
            f"{column_title(name)} ({share:.1%})"
            for name, share in largest
            if share > _MIN_IMPORTANCE
        ]
        if largest:
            yield "Relies on", listed(entries) or "no column"

    def _doubts(self, warnings: list[Warning]) -> list[Line]:
        """Each warning of the fit. A model whose accuracy nobody knows is a doubt in itself."""
        doubts = [str(one) for one in warnings if not isinstance(one, WithheldEstimateWarning)]
        if not self._has_estimate and self._measurement is None:
            doubts.insert(0, "The model's accuracy is not known. See Accuracy above.")
        has_warned = any(isinstance(one, ClassCountWarning) for one in warnings)
        reason = getattr(self.assessed, "withheld_code_", None)
        if self.options.n_classes == 2 and suggests_more_classes(reason) and not has_warned:
            doubts.append(
                "There may be more than two classes. To have them counted, fit with --method pair, "
                "and with no --classes or --prior."
            )
        return [("Doubt", doubt) for doubt in doubts] or [("Doubts", "none")]


def _taken_from(part: AnswerTable) -> str:
    counts = {
        "similar": part.alike.sum(),
        "dissimilar": (~part.alike).sum(),
        "not sure": len(part.unsure),
        "blank": len(part.blank),
        "of a check": part.n_checks,
    }
    entries = [f"{count:,} {kind}" for kind, count in counts.items() if count]
    return f"{listed(entries)}; {_taken_columns(part)}" if entries else "no pair"


def _taken_columns(part: AnswerTable) -> str:
    first, second, *answer_column = part.table.cells.columns
    taken = f"the ids from the columns {first} and {second}"
    if answer_column:
        taken += f", and the answers from {answer_column[0]}"
    if part.words_for_alike:
        taken += f", where {' or '.join(part.words_for_alike)} means alike"
    return taken
