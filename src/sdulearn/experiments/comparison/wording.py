"""A comparison in words and as a table of plain text, for the terminal, a file and the report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sdulearn.experiments.comparison.standings import (
    Comparison,
    Entry,
    MeanRanks,
    Standing,
    Verdict,
)
from sdulearn.experiments.results import SPREADS
from sdulearn.experiments.tracking.descriptions import in_words

# More would push the figures off the page. The CSV file has them all.
_MAX_SETTINGS = 3
# The t quantile of three seeds is 4.3, and that of five is 2.8.
_ENOUGH_SEEDS = 5
_NOTHING = "–"
_REFERENCE_MARK = "†"
_ONE_CLASS_MARK = "‡"


@dataclass(frozen=True, kw_only=True)
class Table:
    """Its text is plain, and each format escapes it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    n_text_columns: int
    """The first columns hold words, and the others numbers."""
    is_leading: list[bool]
    """For each row, whether it is the best or within noise of it."""
    notes: list[str]


def without_repeats(comparison: Comparison) -> Comparison:
    """A result that several experiments share, as their changes left it alone, gets one row."""
    repeats = defaultdict(list)
    for standing in comparison.standings:
        entry = standing.entry
        content = frozenset(entry.figures.items()), frozenset(entry.settings.items())
        repeats[entry.method, content].append(standing)
    n_experiments = len({standing.entry.experiment for standing in comparison.standings})
    standings = []
    for same in repeats.values():
        names = [standing.entry.experiment for standing in same]
        experiment = "all" if 1 < len(names) == n_experiments else ", ".join(names)
        standings.append(replace(same[0], entry=replace(same[0].entry, experiment=experiment)))
    return replace(comparison, standings=standings)


def comparison_table(comparison: Comparison, settings: Sequence[str] = ()) -> Table:
    """`settings` are those in which the experiments differ."""
    standings = comparison.standings
    entries = [standing.entry for standing in standings]
    words = {"method": [_marked(entry) for entry in entries]}
    if len({entry.experiment for entry in entries}) > 1:
        words["experiment"] = [entry.experiment for entry in entries]
        for key in settings[:_MAX_SETTINGS]:
            words[key] = [entry.settings.get(key, _NOTHING) for entry in entries]
    numbers = {
        name: [_percent(entry, name, with_sd=name == comparison.by) for entry in entries]
        for name in ("clean", "balanced", "constant", "worst", "certified")
    }
    numbers["difference"] = [_points(standing.difference) for standing in standings]
    numbers["95% interval"] = [_interval(standing) for standing in standings]
    numbers = {name: cells for name, cells in numbers.items() if set(cells) != {_NOTHING}}
    columns = words | numbers | {"verdict": [str(standing.verdict) for standing in standings]}
    return Table(
        title=_title(comparison),
        header=list(columns),
        rows=[list(row) for row in zip(*columns.values(), strict=True)],
        n_text_columns=len(words),
        is_leading=[one.verdict in (Verdict.BEST, Verdict.WITHIN_NOISE) for one in standings],
        notes=[*_legend(comparison), *caveats(comparison)],
    )


def ranks_table(ranks: MeanRanks) -> Table:
    lowest = min(ranks.ranks.values())
    is_leading = [rank - lowest <= ranks.critical_difference for rank in ranks.ranks.values()]
    rows: list[list[str]] = []
    for (name, rank), leads in zip(ranks.ranks.items(), is_leading, strict=True):
        verdict = Verdict.WITHIN_NOISE if leads else Verdict.WORSE
        rows.append([_named(*name), f"{rank:.2f}", str(verdict if rows else Verdict.BEST)])
    return Table(
        title=f"Mean ranks over {in_words(ranks.datasets)}",
        header=["method", "mean rank", "verdict"],
        rows=rows,
        n_text_columns=1,
        is_leading=is_leading,
        notes=[
            "The most accurate method on a data set has rank 1. References are left out, as is a "
            "method that lacks a data set. By Nemenyi's test at 5%, mean ranks that differ by up "
            f"to {ranks.critical_difference:.2f} are within noise."
        ],
    )


def findings(comparison: Comparison) -> list[str]:
    """Sentences on which result is best, and which others can be told from it."""
    best, *others = comparison.standings
    if best.verdict is not Verdict.BEST or not others:
        return []
    one_experiment = len({one.entry.experiment for one in comparison.standings}) == 1

    def names(standings: Iterable[Standing]) -> str:
        entries = [standing.entry for standing in standings]
        return in_words(_named(e.method, "" if one_experiment else e.experiment) for e in entries)

    among = "" if best.entry.is_reference else " of the methods that learn from pairs alone"
    value = best.entry.value(comparison.by)
    sentences = [f"{names([best])} has the highest {_measure(comparison)}{among}, {value:.1%}."]
    for verdict, predicate in {
        Verdict.WITHIN_NOISE: "within noise of it",
        Verdict.WORSE: "worse by more than noise",
        Verdict.BETTER: "better by more than noise",
    }.items():
        if those := comparison.with_verdict(verdict):
            sentences.append(f"{names(those)} {'is' if len(those) == 1 else 'are'} {predicate}.")
    return sentences


def caveats(comparison: Comparison) -> list[str]:
    """What the intervals leave out, and why any is missing."""
    entries = [standing.entry for standing in comparison.standings]
    notes = []
    n_seeds = [len(one.predictions.predicted) for one in entries if one.predictions is not None]
    if len(n_seeds) > 1 and min(n_seeds) == 1:
        notes.append(
            "With one seed, an interval compares two fitted models and leaves out the luck of "
            "their training. To compare methods, set seeds to 3 or more."
        )
    elif comparison.with_verdict(Verdict.WITHIN_NOISE) and min(n_seeds) < _ENOUGH_SEEDS:
        notes.append(
            f"Within noise does not mean equal: where {min(n_seeds)} seeds disagree, they leave a "
            f"wide interval, which {_ENOUGH_SEEDS} or more would narrow."
        )
    lacking = defaultdict(list)
    for entry in entries:
        if entry.lacks is not None:
            lacking[entry.lacks].append(_named(entry.method, entry.experiment))
    return notes + [f"{in_words(names)}: {reason}" for reason, names in lacking.items()]


def _title(comparison: Comparison) -> str:
    experiments = {standing.entry.experiment for standing in comparison.standings}
    title = _named(comparison.dataset, experiments.pop() if len(experiments) == 1 else "")
    if comparison.predictions is None:
        return title
    return f"{title}, on {len(comparison.predictions.truth):,} {_units(comparison)}"


def _legend(comparison: Comparison) -> list[str]:
    entries = [standing.entry for standing in comparison.standings]
    notes = []
    if comparison.with_verdict(Verdict.BEST):
        notes.append("Accuracies are in percent, as the mean ± standard deviation over the seeds.")
    if _is_judged_by_pairs(comparison):
        notes.append(
            "They are estimated without labels. The Rand index is the share of the pairs on which "
            "a model agrees with the answer."
        )
    if any(standing.interval for standing in comparison.standings):
        notes.append(
            f"A difference is in points of {_measure(comparison)} from the best. Its interval is "
            f"paired over the {_units(comparison)} and the seeds, and allows for the choice of the "
            "best. If it holds 0, the difference is within noise."
        )
    if any(entry.is_reference for entry in entries):
        notes.append(f"{_REFERENCE_MARK} is a reference or is given labels, and does not compete.")
    if any(entry.figures.get("one_class") for entry in entries):
        notes.append(f"{_ONE_CLASS_MARK} answers one class with some seed, which no attack flips.")
    return notes


def _is_judged_by_pairs(comparison: Comparison) -> bool:
    return comparison.predictions is not None and comparison.predictions.pairs is not None


def _units(comparison: Comparison) -> str:
    return "held-out pairs" if _is_judged_by_pairs(comparison) else "test rows"


def _measure(comparison: Comparison) -> str:
    if _is_judged_by_pairs(comparison):
        return "Rand index" if comparison.by == "clean" else "balanced Rand index"
    return f"{comparison.by} accuracy"


def _named(name: str, experiment: str) -> str:
    return f"{name} ({experiment})" if experiment else name


def _marked(entry: Entry) -> str:
    marks = _REFERENCE_MARK * entry.is_reference
    marks += _ONE_CLASS_MARK * bool(entry.figures.get("one_class"))
    return f"{entry.method} {marks}".rstrip()


def _percent(entry: Entry, name: str, *, with_sd: bool) -> str:
    if name not in entry.figures:
        return _NOTHING
    sd = entry.figures.get(SPREADS[name]) if with_sd else None
    return f"{100 * entry.figures[name]:.1f}" + ("" if sd is None else f" ± {100 * sd:.1f}")


def _points(share: float | None) -> str:
    if share is None:
        return _NOTHING
    return f"{100 * share:+.1f}".replace("-", "−") if share else "0.0"


def _interval(standing: Standing) -> str:
    if standing.interval is None:
        return _NOTHING
    return f"{_points(standing.interval.low)} to {_points(standing.interval.high)}"
