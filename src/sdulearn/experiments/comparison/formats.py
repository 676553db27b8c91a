"""Write comparisons as CSV, Markdown or LaTeX, in which users' names stay text."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sdulearn.core.errors import InputError
from sdulearn.experiments.comparison.standings import Comparison, MeanRanks
from sdulearn.experiments.comparison.wording import Table
from sdulearn.experiments.files import write_text
from sdulearn.experiments.report import markdown
from sdulearn.experiments.results import SPREADS
from sdulearn.tables.io.paths import check_outputs
from sdulearn.tables.io.writing import check_holds, write_table

PICTURES = (".png", ".pdf", ".svg")
# By these, a file that may be replaced is told from a user's paper or notes.
_FIRST_LINES = {
    ".md": "<!-- Written by sdulearn compare. -->",
    ".tex": r"% Written by sdulearn compare. \input it, with \usepackage{booktabs,graphicx}.",
}
_CSV_FIGURES = (*SPREADS, "constant", *SPREADS.values(), "one_class", "fit_s", "total_s")

_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "{}$&#_%"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\texttt{\char18}",
        "±": r"$\pm$",
        "−": "$-$",
        "–": r"\textendash{}",
        "†": r"$\dagger$",
        "‡": r"$\ddagger$",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")


def check_writable(paths: Sequence[Path]) -> None:
    """Refuse, before any work, an unknown format, and a file that holds something else."""
    check_outputs(paths, [])
    for path in paths:
        suffix = path.suffix.lower()
        if suffix == ".csv":
            check_holds(path, ["method", "experiment", "verdict"], "comparison")
        elif suffix in _FIRST_LINES:
            content = path.read_bytes() if path.exists() else b""
            if content and not content.startswith(_FIRST_LINES[suffix].encode()):
                raise InputError(
                    f"{path} exists, and holds no comparison. Choose another name, or remove it."
                )
        elif suffix not in PICTURES:
            raise InputError(
                f"{path} cannot be written in that format. Use .csv, .md or .tex for the table, "
                "and .png, .pdf or .svg for a sweep's curve."
            )


def write_csv(
    path: Path, comparisons: Iterable[Comparison], settings: Sequence[str], ranks: MeanRanks | None
) -> None:
    """A row for each result, with its figures as shares. `test_set` numbers the comparisons."""
    rank_of = {} if ranks is None else ranks.ranks
    rows = []
    for number, comparison in enumerate(comparisons, start=1):
        for standing in comparison.standings:
            entry, interval = standing.entry, standing.interval
            row: dict[str, Any] = {"dataset": entry.dataset, "test_set": number}
            row |= {"method": entry.method, "experiment": entry.experiment}
            row |= {key: entry.settings.get(key) for key in settings}
            row |= {name: entry.figures.get(name) for name in _CSV_FIGURES}
            names = (entry.method, entry.experiment), (entry.method, "")
            row |= {
                "difference": standing.difference,
                "low": interval and interval.low,
                "high": interval and interval.high,
                "verdict": str(standing.verdict),
                "reference": entry.is_reference,
                "mean_rank": next((rank_of[name] for name in names if name in rank_of), None),
                "note": entry.lacks,
            }
            rows.append(row)
    write_table(path, [pd.DataFrame(rows).round(6)])


def write_document(path: Path, tables: Iterable[Table]) -> None:
    """As Markdown or as LaTeX, by the file's name."""
    suffix = path.suffix.lower()
    parts = map(_as_markdown if suffix == ".md" else _as_latex, tables)
    write_text(path, "\n\n".join([_FIRST_LINES[suffix], *parts]) + "\n")


def _as_markdown(table: Table) -> str:
    rows = [
        [markdown.Markdown(f"**{markdown.escape(name)}**") if is_leading else name, *cells]
        for (name, *cells), is_leading in zip(table.rows, table.is_leading, strict=True)
    ]
    body = markdown.table(table.header, rows, n_text_columns=table.n_text_columns)
    notes = markdown.escape(" ".join(table.notes))
    return f"## {markdown.escape(table.title)}\n\n{body}\n\n{notes}"


def _as_latex(table: Table) -> str:
    """Bold type takes the place of the last column, the verdicts, and so saves its width."""
    n_columns = len(table.header) - 1
    alignment = ("l" * table.n_text_columns).ljust(n_columns, "r")
    caption = [f"{table.title}.", "Bold: the best, and what is within noise of it.", *table.notes]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex_text(' '.join(caption))}}}",
        r"\smallskip",
        r"\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _latex_row(table.header[:n_columns], is_bold=False),
        r"\midrule",
        *(
            _latex_row(row[:n_columns], is_bold=is_leading)
            for row, is_leading in zip(table.rows, table.is_leading, strict=True)
        ),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _latex_row(cells: Sequence[str], *, is_bold: bool) -> str:
    texts = [_latex_text(cell) for cell in cells]
    return " & ".join(rf"\textbf{{{text}}}" if is_bold else text for text in texts) + r" \\"


def _latex_text(text: str) -> str:
    """LaTeX that shows the text as it is. A row must not start with [ or *, and no name does."""
    return _LIGATURE.sub(r"\1{}", " ".join(text.split()).translate(_LATEX))
