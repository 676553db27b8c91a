"""The report's tables. Each accuracy stands beside the balanced one and the constant answer's."""

from collections.abc import Mapping
from dataclasses import replace

from sdulearn.experiments.comparison.standings import Comparison
from sdulearn.experiments.comparison.wording import Table, comparison_table
from sdulearn.experiments.report.markdown import (
    NORM_SIGNS,
    NOT_MEASURED,
    Markdown,
    percent,
    percent_interval,
    table,
)
from sdulearn.experiments.report.summaries import (
    clean_interval,
    measured,
    own_estimate_interval,
    predicts_one_class,
)
from sdulearn.experiments.results import AttackedSeed, ReplayResults, Result
from sdulearn.models.spaces import Setting

_GIVEN_LABELS_MARK = "†"
ONE_CLASS_MARK = "‡"

_CLEAN = ["clean", "balanced", "constant"]
_ATTACKS = ["fgsm", "pgd", "pgd10", "cw", "box"]
_TITLES = {
    "clean": "clean",
    "balanced": "balanced",
    "constant": "constant",
    "fgsm": "FGSM",
    "pgd": "PGD",
    "pgd10": "the paper's PGD",
    "cw": "C&W",
    "box": "black box",
    "worst": "worst",
    "certified": "certified",
}


def label(result: Result) -> str:
    """The method's name, with the marks that the notes under the table explain."""
    words = [result.name]
    if result.method.labels and not result.refusal:
        words.append(_GIVEN_LABELS_MARK)
    if predicts_one_class(result):
        words.append(ONE_CLASS_MARK)
    return " ".join(words)


def attacks_run(results: list[Result]) -> list[str]:
    """The metrics of those attacks that some method faced."""
    return _measured_by_any(results, _ATTACKS)


def accuracy_table(results: list[Result]) -> Markdown:
    """Accuracy clean, under each attack and by certificate."""
    names = _CLEAN + _measured_by_any(results, [*_ATTACKS, "worst", "certified"])
    rows = [[label(result), *_cells(result, names)] for result in _with_base_learners(results)]
    return table(["method", *_titles(names)], rows)


def interval_table(results: list[Result]) -> Markdown:
    """The clean accuracy with its 95% interval."""
    rows = [
        [
            label(result),
            percent(result.metric("clean")),
            percent_interval(clean_interval(result)),
            *_cells(result, ["balanced", "constant"]),
        ]
        for result in results
    ]
    return table(["method", "clean", "95% interval", "balanced", "constant"], rows)


def difference_table(comparison: Comparison) -> Markdown:
    """Each method's difference from the best, with its paired interval."""
    full = comparison_table(comparison)
    wanted = ["method", "verdict", "difference", "95% interval"]
    columns = [full.header.index(name) for name in wanted]
    return table(wanted, [[row[i] for i in columns] for row in full.rows], n_text_columns=2)


def plain_table(content: Table) -> Markdown:
    return table(content.header, content.rows, n_text_columns=content.n_text_columns)


def own_estimate_table(results: list[Result]) -> Markdown:
    """What the models estimated of their own accuracy, beside what the test set gave."""
    rows = [
        [
            label(result),
            percent(own_estimates(result)),
            percent_interval(own_estimate_interval(result)),
            *_cells(result, _CLEAN),
        ]
        for result in results
    ]
    return table(["method", "own estimate", "95% interval", *_titles(_CLEAN)], rows)


def own_estimates(result: Result) -> list[float]:
    """Each seed's estimate of its own clean accuracy, or none if the method gives none."""
    estimates = [seed.metrics.est_clean for seed in result.train]
    return [estimate for estimate in estimates if estimate is not None]


def success_table(results: list[Result]) -> Markdown:
    """The share of the attacked rows that each attack flipped."""
    attacks = attacks_run(results)
    hit_rates = [f"{attack}_hit" for attack in attacks]
    rows = [[label(result), *_cells(result, hit_rates)] for result in _with_base_learners(results)]
    return table(["method", *(f"flipped by {title}" for title in _titles(attacks))], rows)


def other_norms_table(results: list[Result], budgets: Mapping[str, float]) -> Markdown:
    """Accuracy under the budgets in further norms. A model with no gradient faces none."""
    names = ["fgsm", "pgd", "worst", "certified"]
    rows = []
    for norm, epsilon in budgets.items():
        budget = f"{NORM_SIGNS[norm]} {epsilon:g}"
        for result in results:
            seeds = [seed.other_norms[norm] for seed in result.attack.seeds if seed.other_norms]
            attacked = [percent(measured(seeds, name)) for name in names]
            rows.append([label(result), budget, *attacked, *_cells(result, _CLEAN)])
    return table(["method", "budget", *_titles(names + _CLEAN)], rows, n_text_columns=2)


def fit_table(results: list[Result]) -> Markdown:
    """How long a fit took, without and with the search, and the settings that the search chose."""
    rows = []
    for result in results:
        settings = ", ".join(f"{name} {_short(value)}" for name, value in result.best.items())
        seconds = [f"{result.figures[name]:.2f}" for name in ("fit_s", "total_s")]
        rows.append([label(result), settings or NOT_MEASURED, *seconds])
    header = ["method", "settings from Optuna", "fit (s)", "with search (s)"]
    return table(header, rows, n_text_columns=2)


def ablation_table(result: Result) -> Markdown:
    """One method's accuracy at each point of its ablations."""
    names = [*_CLEAN, "pgd", "certified"]
    rows = []
    for point in result.ablate:
        change = f"{point.sweep} = {_short(point.value)}"
        if any(seed.one_class for seed in point.seeds):
            change += f" {ONE_CLASS_MARK}"
        rows.append([change, *(percent(measured(point.seeds, name)) for name in names)])
    return table(["changed", *_titles(names)], rows)


def replay_table(replay: ReplayResults, counts: list[int]) -> Markdown:
    """Accuracy by the number of answers, with each kind of question next to each other."""
    seeds_of = {"none (kmeans)": replay.kmeans}
    for count in counts:
        for questions, curve in replay.curves.items():
            seeds_of[f"{count:,} {questions}"] = curve.get(count, [])
    rows = [
        [title, *(percent(measured(seeds, name)) for name in _CLEAN)]
        for title, seeds in seeds_of.items()
    ]
    return table(["questions", *_CLEAN], rows)


def _with_base_learners(results: list[Result]) -> list[Result]:
    """The results, with each ensemble followed by the learner that it was built from."""
    listed = []
    for result in results:
        listed.append(result)
        seeds = [AttackedSeed(**dict(seed.base)) for seed in result.attack.seeds if seed.base]
        if seeds:
            attack = result.attack.model_copy(update={"seeds": seeds})
            name = f"{result.name}'s base learner alone"
            listed.append(replace(result, name=name, attack=attack))
    return listed


def _measured_by_any(results: list[Result], names: list[str]) -> list[str]:
    return [name for name in names if any(result.metric(name) for result in results)]


def _cells(result: Result, names: list[str]) -> list[str]:
    return [percent(result.metric(name)) for name in names]


def _titles(names: list[str]) -> list[str]:
    return [_TITLES[name] for name in names]


def _short(value: Setting) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
