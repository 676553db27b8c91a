"""What `sdulearn fit`, `predict` and `columns` print."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from typer import echo

from sdulearn.cli.estimates_summary import describe_estimates, list_doubts
from sdulearn.cli.layout import (
    Line,
    aligned,
    column_title,
    column_units,
    grid,
    listed,
    unit_amounts,
)

if TYPE_CHECKING:
    from sdulearn.commands.fit import FitResult
    from sdulearn.commands.fit_request import FitRequest
    from sdulearn.commands.predict import PredictRequest, PredictResult
    from sdulearn.tabular.answers import AnswerTable
    from sdulearn.tabular.classifier import TableClassifier

# As many as a person takes in at a glance.
_N_IMPORTANT_COLUMNS = 5
# A column below this share would be printed as 0%.
_MIN_IMPORTANCE = 0.0005


@contextmanager
def collecting_doubts() -> Iterator[list[Warning]]:
    """Yield a list that gets the block's distinct warnings. If it fails, they are printed."""
    doubts: list[Warning] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)

        def collect(doubt: Warning | str, *_: Any, **__: Any) -> None:
            if isinstance(doubt, UserWarning) and all(doubt.args != seen.args for seen in doubts):
                doubts.append(doubt)

        warnings.showwarning = collect
        try:
            yield doubts
        except Exception:
            for doubt in doubts:
                echo(f"warning: {doubt}", err=True)
            raise


def describe_fit(
    request: "FitRequest", result: "FitResult", doubts: list[Warning], *, labels_check: bool = True
) -> str:
    """What was read, what was learned, and the warnings that came up, as `doubts`.

    `labels_check` is False for labels that were given to a model's own surest rows.
    """
    lines = [("Points", _points(result))]
    lines += _columns(request, result)
    lines += [
        ("Pairs", _pairs(request, result)),
        *_taken(result),
        *_groups(result),
        *_labels(result, labels_check=labels_check),
        ("Method", _method(result)),
        *_comparison(result),
        *_classes(request, result),
        *describe_estimates(result),
        *_important_columns(result),
        ("Units", f"epsilon and radii are {request.norm} distances in {result.model.units_}"),
        *column_units(
            result.model.column_units_,
            result.columns.dates,
            model=request.output,
            first=result.importances or (),
        ),
        *list_doubts(result, doubts),
    ]
    written = [str(path) for path in (request.output, request.review) if path]
    lines.append(("Wrote", " and ".join(written)))
    return aligned(lines)


def _points(result: "FitResult") -> str:
    n_numeric = len(result.columns.numeric)
    n_categorical = len(result.columns.categorical)
    columns = f"{n_numeric:,} numeric and {n_categorical:,} categorical columns"
    n_other = len(result.columns.dates) + len(result.columns.vectors)
    if n_other:
        columns += f" and {n_other:,} of dates or vectors"
    embedded = {"texts": result.columns.texts, "pictures": result.columns.pictures}
    each = [f"{items} in {listed(names)}" for items, names in embedded.items() if names]
    has_plain_columns = bool(n_numeric or n_categorical or n_other)
    columns = ", ".join([columns, *each] if has_plain_columns else each)
    points = result.task.points
    if not points.table.has_header:
        columns += " with no header"
    return f"{len(points):,} rows, {columns}, {result.n_missing_cells:,} missing cells filled"


def _columns(request: "FitRequest", result: "FitResult") -> list[tuple[str, str]]:
    """What became of each column but the numeric ones, which are only counted."""
    columns = result.columns
    became = result.model.columns_
    encoded = [*columns.categorical, *columns.dates, *columns.vectors]
    left_out = [f"{name} (as asked)" for name in request.spec.ignore]
    left_out += [f"{name} ({became[name].removeprefix('left out: ')})" for name in columns.left_out]
    lines = []
    if encoded:
        names = listed([f"{name} ({became[name]})" for name in encoded])
        lines.append(("Encoded", f"{names}. To overrule: --categorical, --ignore"))
    embedded = [*columns.texts, *columns.pictures]
    if embedded:
        lines.append(("Embedded", listed([f"{name} ({became[name]})" for name in embedded])))
    if left_out:
        lines.append(("Left out", listed(left_out)))
    return lines


def _important_columns(result: "FitResult") -> list[tuple[str, str]]:
    """The columns whose shuffling moves the scores most."""
    if result.importances is None:
        return []
    largest = list(result.importances.items())[:_N_IMPORTANT_COLUMNS]
    entries = [
        f"{column_title(name)} ({share:.1%})" for name, share in largest if share > _MIN_IMPORTANCE
    ]
    return [("Relies on", listed(entries) or "no column")]


def _pairs(request: "FitRequest", result: "FitResult") -> str:
    points = result.task.points
    answers = result.task.answers
    if answers.id_column is not None:
        matched_by = f"the column {answers.id_column}"
    else:
        matched_by = f"row number from {request.spec.first_row or 0}"
    n_paired_rows = len(set(answers.pairs.ravel().tolist()))
    counts = f"{len(answers.similar):,} similar and {len(answers.dissimilar):,} dissimilar"
    if answers.chosen.any():
        counts += f" ({answers.chosen.sum():,} of them chosen)"
    return f"{counts}, matched by {matched_by}; {len(points) - n_paired_rows:,} rows are in no pair"


def _taken(result: "FitResult") -> list[Line]:
    """What was taken from each pairs file, and the options that overrule the choices."""
    parts = result.task.answers.tables
    overrule = "To overrule: --id-column, --first-row, --pair-columns, --answers"
    if len(parts) == 1:
        return [("Taken", f"{_taken_columns(parts[0])}. {overrule}")]
    first, *others = [f"{part.table.source}: {_taken_from(part)}" for part in parts]
    return [("Taken", first), *(("", text) for text in [*others, overrule])]


def _taken_from(part: "AnswerTable") -> str:
    counts = {
        "similar": part.alike.sum(),
        "dissimilar": (~part.alike).sum(),
        "not sure": len(part.unsure),
        "blank": len(part.blank),
    }
    entries = [f"{count:,} {kind}" for kind, count in counts.items() if count]
    return f"{listed(entries)}; {_taken_columns(part)}" if entries else "no pair"


def _taken_columns(part: "AnswerTable") -> str:
    first, second, *answer_column = part.table.cells.columns
    taken = f"the ids from the columns {first} and {second}"
    if answer_column:
        taken += f", and the answers from {answer_column[0]}"
    if part.words_for_alike:
        taken += f", where {' or '.join(part.words_for_alike)} means alike"
    return taken


def _groups(result: "FitResult") -> list[Line]:
    groups = result.task.groups
    if not groups:
        return []
    n_members = sum(len(rows) for rows in groups)
    text = f"{len(groups):,}, with {n_members:,} members. They teach, and estimate nothing"
    return [("Groups", text)]


def _labels(result: "FitResult", *, labels_check: bool) -> list[Line]:
    if not result.n_labels:
        return []
    text = f"{result.n_labels:,} known"
    learner = result.learner
    if labels_check and learner is not None and not math.isnan(learner.label_accuracy_):
        text += f"; held out, {learner.label_accuracy_:.0%} of them were predicted rightly"
    return [("Labels", text)]


def _method(result: "FitResult") -> str:
    text = result.method
    if result.epsilon > 0:
        text += f", trained for epsilon {result.epsilon:g}"
    if result.uses_graph:
        text += "; every row taught it, through a neighbour graph"
    if not result.has_certificate:
        text += "; it has no certificate"
    return text


def _comparison(result: "FitResult") -> list[Line]:
    """How the methods did that `--method auto` tried."""
    if not result.agreements:
        return []
    if any(map(math.isnan, result.agreements.values())):
        return [("Compared", "held-out pairs could not judge both methods, so the kernel was kept")]
    shares = [f"{method} {share:.1%}" for method, share in result.agreements.items()]
    return [("Compared", f"held-out answers that are predicted rightly: {', '.join(shares)}")]


def _classes(request: "FitRequest", result: "FitResult") -> list[Line]:
    """Each class's share and its most typical rows."""
    ids = result.task.points.ids
    first_row = request.spec.first_row or 0
    entries = []
    for name, share, rows in zip(
        result.model.classes_, result.class_shares, result.typical_rows, strict=True
    ):
        examples = [ids[row] if ids else f"row {row + first_row}" for row in rows]
        entries.append([str(name), f"{share:.0%}", " and ".join(examples)])

    remarks = _naming(result)
    if request.n_classes == "auto":
        remarks = f"Held-out pairs show {len(entries)} classes. {remarks}"
    if len(entries) > 2:
        return [("Classes", grid([["class", "rows", "such as"], *entries])), ("", remarks)]
    each = [f"{name} is about {share} of the rows, such as {rows}" for name, share, rows in entries]
    return [("Classes", f"{'; '.join(reversed(each))}. {remarks}")]


def _naming(result: "FitResult") -> str:
    if not result.n_labels:
        return "A few labels in --label-column would name them"
    classes = result.model.classes_
    if result.learner is not None and len(classes) > 2:
        unnamed = [str(name) for name in classes if name not in result.learner.named_classes_]
        if unnamed:
            return f"These have no known label, so their names are arbitrary: {listed(unnamed)}"
    return "The known labels named them"


def describe_prediction(request: "PredictRequest", result: "PredictResult") -> str:
    """How many rows of each class were written, and what the figures beside them mean."""
    counts = result.class_counts
    by_class = [f"{count:,} of class {name}" for name, count in counts.most_common()]
    joined = " and ".join(by_class) if len(by_class) <= 2 else listed(by_class)
    sentences = [f"Wrote {counts.total():,} rows to {request.output}: {joined}."]
    if result.has_probabilities:
        sentences.append(_probability(request, result))
    lines: list[Line] = []
    if result.has_radii:
        sentences.append(f"Radii are {result.norm} distances in {result.model.units_}.")
        units = result.model.column_units_
        lines += column_units(units, result.date_columns, model=request.model)
    if result.robustness is not None:
        robustness = result.robustness
        n_undecided = counts.total() - robustness.n_certified - robustness.n_flipped
        verdicts = (
            f"{robustness.n_certified:,} rows are proven to withstand it, "
            f"{robustness.n_flipped:,} can be flipped, and {n_undecided:,} are undecided"
        )
        lines.append(("Change", f"{robustness.limits}, and no other column: {verdicts}"))
    return "\n".join([*sentences, *([aligned(lines)] if lines else [])])


def _probability(request: "PredictRequest", result: "PredictResult") -> str:
    if len(result.model.classes_) > 2:
        return "The probability is the predicted class's, and the score its lead over the next."
    sentence = f"The probability is that of class {result.model.classes_[1]}"
    if request.threshold is not None:
        sentence += f", which is predicted above {request.threshold:g}. Radii hold for that"
    return f"{sentence}."


def describe_columns(model: "TableClassifier", dates: list[str]) -> str:
    """A line for each column, with what it became and its unit."""
    amounts = unit_amounts(model.column_units_, dates)
    rows = [[f"{name} ({kind})", amounts.get(name, "")] for name, kind in model.columns_.items()]
    table = grid([["column", "1 unit is"], *rows])
    return f"{table}\nEpsilon and radii are in {model.units_}."
