"""What `sdulearn evaluate` prints."""

from typing import TYPE_CHECKING

from sdulearn.cli.layout import Line, aligned, grid, listed, pair_figures, percent, with_interval

if TYPE_CHECKING:
    from sdulearn.commands.evaluate import Confusion, EvaluateRequest, EvaluateResult, PairFigures
    from sdulearn.commands.evaluator import Measurement

# A matrix of more classes would be wider than a screen.
_MAX_CLASSES_IN_MATRIX = 12


def describe_evaluation(request: "EvaluateRequest", result: "EvaluateResult") -> str:
    """Clean, attacked and certified accuracy, the confusion matrix, and what they rest on."""
    lines = [("Scored on", result.basis)]
    if result.pair_figures is not None:
        lines.append(("Pairs", _agreement(result.pair_figures)))
    if result.withheld_reason is None:
        lines += _accuracy(request, result)
    else:
        clean = f"not estimated. {result.withheld_reason}"
        if result.measurement is not None:
            clean += " The figures below count the predictions that hold, right or wrong"
        lines.append(("Clean", clean))
    if result.measurement is not None:
        lines += _robustness(result.measurement)
    return aligned(lines)


def _agreement(figures: "PairFigures") -> str:
    constant = f"One class for all rows gets {percent(figures.share_alike)} and 100%"
    return f"{pair_figures(figures.precision, figures.recall)}. {constant}"


def _accuracy(request: "EvaluateRequest", result: "EvaluateResult") -> list[Line]:
    assert result.measurement is not None
    metrics = result.measurement.metrics
    confusion = result.confusion
    lines = []
    if request.threshold is not None and confusion is not None:
        rule = f"class {confusion.classes[1]} above a probability of {request.threshold:g}"
        lines.append(("Threshold", rule))
    if result.matched:
        matches = listed([f"{name} as {label}" for name, label in result.matched.items()])
        matching = (
            f"{matches}. These classes had no names, so they got the labels under which most rows "
            "are right. That flatters a model if the rows are few"
        )
        lines.append(("Matched", matching))
    clean = with_interval(metrics.clean, result.interval)
    context = f"balanced {metrics.balanced:.1%}, constant {metrics.constant:.1%}"
    lines.append(("Clean", f"{clean}; {context}"))
    if confusion is not None:
        is_narrow = len(confusion.classes) <= _MAX_CLASSES_IN_MATRIX
        lines.append(("Confusion", _matrix(confusion) if is_narrow else _by_class(confusion)))
    if metrics.one_class:
        lines.append(("Doubt", "the model predicts one class for nearly every row"))
    elif metrics.clean <= metrics.constant and request.threshold is None:
        lines.append(("Doubt", "always answering the largest class is at least as accurate"))
    return lines


def _matrix(confusion: "Confusion") -> str:
    """Rows by true class and predicted class, with recall beside them and precision below."""
    is_counted = confusion.entries.dtype.kind == "i"
    rows = [["true \\ predicted", *confusion.classes, "recall"]]
    for name, entries, recall in zip(
        confusion.true_classes, confusion.entries, confusion.recall, strict=True
    ):
        cells = [f"{entry:,}" if is_counted else percent(entry) for entry in entries]
        rows.append([name, *cells, percent(recall)])
    rows.append(["precision", *(percent(share) for share in confusion.precision), ""])
    return grid(rows)


def _by_class(confusion: "Confusion") -> str:
    """A line for each true class, with the wrong class that its rows get most often."""
    rows = [["true", "class", "rows", "recall", "precision", "mistaken for"]]
    for index, counts in enumerate(confusion.entries):
        has_class = index < len(confusion.classes)
        mistakes = {other: count for other, count in enumerate(counts) if other != index}
        worst = max(mistakes, key=lambda other: mistakes[other])
        rows.append(
            [
                confusion.true_classes[index],
                confusion.classes[index] if has_class else "-",
                f"{counts.sum():,}",
                percent(confusion.recall[index]),
                percent(confusion.precision[index]) if has_class else "-",
                f"{confusion.classes[worst]} ({mistakes[worst]:,})" if mistakes[worst] else "-",
            ]
        )
    return grid(rows)


def _robustness(measurement: "Measurement") -> list[Line]:
    certified = measurement.metrics.certified
    attacked = _attacked(measurement)
    if measurement.attack_note is not None:
        attacked += f". {measurement.attack_note}"
    return [
        ("Budget", measurement.threat),
        ("Attacked", attacked),
        ("Certified", "this model has no certificate" if certified is None else percent(certified)),
    ]


def _attacked(measurement: "Measurement") -> str:
    metrics = measurement.metrics
    if metrics.worst is None:
        return "not run"
    if metrics.box is not None:
        return f"{metrics.box:.1%} by a black-box attack on {measurement.n_black_box_rows} rows"
    by_attack = {"FGSM": metrics.fgsm, "PGD": metrics.pgd, "Carlini-Wagner": metrics.cw}
    each = [f"{name} {share:.1%}" for name, share in by_attack.items() if share is not None]
    if not each:
        return f"{metrics.worst:.1%} survive an attack within these limits"
    return f"{metrics.worst:.1%} survive all of: {', '.join(each)}"
