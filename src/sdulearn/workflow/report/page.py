"""Put the tables and figures together, as Markdown and as one self-contained HTML file."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from sdulearn.files.atomic import atomic_path
from sdulearn.workflow.layout import write_text
from sdulearn.workflow.params import Params
from sdulearn.workflow.report import figures, tables
from sdulearn.workflow.report.results import NORM_SIGNS, Result

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>sdulearn report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: white }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #ddd }
img { max-width: 100% }
</style>
"""


def write_report(folder: Path, params: Params, results: dict[str, list[Result]]) -> None:
    parts = ["# sdulearn report", _introduction(params)]
    for dataset, methods in results.items():
        for part in _section(params, dataset, methods):
            if isinstance(part, tuple):
                title, figure = part
                name = f"{dataset}-{title}.png"
                with atomic_path(folder / name) as draft:
                    figure.savefig(draft)
                parts.append(f"![{title} on {dataset}]({name})")
            else:
                parts.append(part)
    markdown = "\n\n".join(parts) + "\n"
    write_text(folder / "report.md", markdown)

    def embedded(match: re.Match[str]) -> str:
        content = base64.b64encode((folder / match[1]).read_bytes()).decode()
        return f'src="data:image/png;base64,{content}"'

    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown)
    write_text(folder / "report.html", _HEAD + re.sub(r'src="([^"]+\.png)"', embedded, body))


def _introduction(params: Params) -> str:
    threat, pairs = params.threat, params.pairs
    return (
        f"Accuracies are percentages of the test rows: mean ± sd over {params.seeds} seed(s), each "
        f"with its own pairs. Class 1 has the share {pairs.prior:g}, and {pairs.wrong_answers:.0%} "
        f"of the answers are wrong. Attacks have the budget {NORM_SIGNS[threat.norm]} "
        f"{threat.epsilon:g}.\n\n"
        "- **constant** is what always answering the larger class scores, under any attack.\n"
        "- **balanced** is the mean of the two classes' clean accuracies; a constant gets 50.\n"
        "- **worst** counts the rows that survive every attack, and **certified** those that are "
        "proven to survive any."
    )


def _section(
    params: Params, dataset: str, results: list[Result]
) -> Iterator[str | tuple[str, Figure]]:
    entry = params.datasets[dataset]
    yield f"## {dataset}"
    yield (
        f"{entry.pairs:,} pairs, {entry.unlabeled:,} unlabeled rows and "
        f"{results[0].test_rows:,} test rows."
    )
    yield tables.accuracy_table(results)
    yield tables.notes(results, params)
    if not (results := [result for result in results if not result.refusal]):
        return
    yield "robustness", figures.robustness_figure(results, params.threat)
    if params.attack.other_norms:
        yield "### Other norms"
        yield tables.other_norms_table(results, dict(params.attack.other_norms.items()))
    yield "### Success of the attacks"
    yield "The percentage of correctly classified rows that each attack flipped."
    yield tables.accuracy_table(results, "_hit")
    yield "### Training"
    yield tables.fit_table(results)
    if with_curves := [result for result in results if result.train[0]["loss"]]:
        yield "learning", figures.learning_figure(with_curves)
    yield from _ablations(params, results)


def _ablations(params: Params, results: list[Result]) -> Iterator[str | tuple[str, Figure]]:
    sweeps = list(dict.fromkeys(point["sweep"] for r in results for point in r.ablate))
    if not sweeps:
        return
    ablate = params.ablate
    yield "### Ablations"
    yield (
        f"One thing changes at a time, over {ablate.seeds} seed(s), on up to {ablate.test_rows:,} "
        f"test rows. The attack is {ablate.steps}-step PGD with no restart."
    )
    if "pairs" in sweeps:
        sweeps.remove("pairs")
        yield "pairs", figures.ablation_figure(results, ["pairs"])
    if sweeps:
        yield "ablations", figures.ablation_figure(results, sweeps)
    for result in results:
        if result.ablate:
            yield f"#### {result.method}"
            yield tables.ablation_table(result)
