"""`sdulearn compare`, and what it prints."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, echo

from sdulearn.core.errors import InputError

if TYPE_CHECKING:
    from sdulearn.experiments.comparison.wording import Table

_LINE_LENGTH = 100


def compare(
    experiments: Annotated[
        list[str] | None,
        Argument(
            help="Names of DVC experiments, or patterns such as 'noise-*'. By default, all.",
            metavar="experiment",
        ),
    ] = None,
    output: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the table as .csv, .md or .tex, or a sweep's curve as .png, .pdf or .svg. "
            "Repeat the option for more files.",
        ),
    ] = None,
    by: Annotated[
        Literal["clean", "balanced"], Option(help="The accuracy that is compared.")
    ] = "clean",
) -> None:
    """Compare methods and experiments, and say which differences exceed noise.

    It reads the results that MLflow holds, and trains nothing. Experiments that sweep a setting are
    also drawn as a curve.
    """
    from sdulearn.experiments.comparison import formats, standings, sweep, wording
    from sdulearn.experiments.params import load_params
    from sdulearn.experiments.tracking.databases import reporting_outages, store_folder
    from sdulearn.experiments.tracking.tracked_results import read_entries

    outputs = output or []
    formats.check_writable(outputs)
    with reporting_outages():
        entries = read_entries(load_params().tracking.experiment, experiments or [])
    swept = sweep.find_sweep(entries)
    pictures = [path for path in outputs if path.suffix.lower() in formats.PICTURES]
    if pictures and swept is None:
        raise InputError(
            f"There is no curve to draw in {pictures[0]}, as these experiments give no setting two "
            "values. Make a sweep with `dvc exp run --queue -S KEY=1,2,3` and `dvc exp run "
            "--run-all`."
        )

    settings = standings.changed_settings(entries)
    comparisons = standings.compare(entries, by)
    tables = []
    for comparison in map(wording.without_repeats, comparisons):
        tables.append(wording.comparison_table(comparison, settings))
        _print(tables[-1], wording.findings(comparison))
    if len(comparisons) > len({comparison.dataset for comparison in comparisons}):
        echo("Results with other test rows, or with no predictions, have a table of their own.\n")
    if (ranks := standings.mean_ranks(entries, by)) is not None:
        tables.append(wording.ranks_table(ranks))
        _print(tables[-1], [])

    for path in outputs:
        if path.suffix.lower() == ".csv":
            formats.write_csv(path, comparisons, settings, ranks)
        elif path not in pictures:
            formats.write_document(path, tables)
        else:
            continue
        echo(f"Wrote {path}.")
    if swept is not None:
        figure = sweep.draw_sweep(swept, entries, by)
        for path in pictures or [store_folder() / "sweep.png"]:
            sweep.save_figure(figure, path)
            echo(f"Drew accuracy against {swept.setting} in {path}.")


def _print(table: "Table", findings: list[str]) -> None:
    from sdulearn.cli.layout import grid

    echo(table.title)
    echo(grid([table.header, *table.rows], ends_in_words=True))
    for sentences in filter(None, (findings, table.notes)):
        echo("\n" + textwrap.fill(" ".join(sentences), _LINE_LENGTH, break_on_hyphens=False))
    echo()
