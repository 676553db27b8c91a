"""The commands on users' own files. Each imports its work late, so that --help is quick."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from sdulearn.cli import options
from sdulearn.cli.evaluation_summary import describe_evaluation
from sdulearn.cli.summaries import (
    collecting_doubts,
    describe_columns,
    describe_fit,
    describe_prediction,
)
from sdulearn.errors import settings_worded

if TYPE_CHECKING:
    from sdulearn.tabular.spec import TableSpec


@options.table_options(options.Columns, options.FinishedPairs, options.Reading)
def fit(
    spec: "TableSpec",
    points: options.PointsFile,
    pairs: Annotated[
        list[Path],
        Option(help="A table of two ids, or row numbers, and an answer. Repeat it for more files."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    classes: options.Classes = "2",
    label_column: Annotated[
        str | None, Option(help="A column with a few known labels, which teach and name classes.")
    ] = None,
    labels: Annotated[Path | None, Option(help="Or a table of some ids and their labels.")] = None,
    groups: Annotated[
        Path | None, Option(help="A table of ids and groups, whose rows all belong together.")
    ] = None,
    method: Annotated[
        str | None,
        Option(help="By default, one that suits the pairs. auto tries both kernels and trees."),
    ] = None,
    epsilon: Annotated[
        float | None, Option(min=0, help="Train to withstand changes of this size, after scaling.")
    ] = None,
    norm: Annotated[options.Norm, Option(help="How epsilon and radii are measured.")] = "l2",
    prior: Annotated[float | None, Option(help="The share of class 1, if it is known.")] = None,
    review: Annotated[
        Path | None, Option(help="Write the answers that the model doubts most to this file.")
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Learn a classifier from items and answers on pairs of them."""
    from sdulearn.commands.fit import fit_files
    from sdulearn.commands.fit_request import FitRequest

    request = FitRequest(
        points=points,
        pairs=pairs,
        output=output,
        spec=spec,
        label_column=label_column,
        labels=labels,
        groups=groups,
        n_classes=options.n_classes(classes),
        method=method,
        epsilon=epsilon,
        norm=norm,
        prior=prior,
        seed=seed,
        device=device,
        review=review,
        verbose=sys.stderr.isatty(),
    )
    with collecting_doubts() as doubts:
        result = fit_files(request)
    echo(describe_fit(request, result, doubts))


@options.table_options(options.RowNumbers, options.Reading, options.MovedModels)
def predict(
    spec: "TableSpec",
    model: options.ModelFile,
    points: options.PointsFile,
    output: Annotated[Path, Option("--output", "-o", help="A .csv, .tsv or .parquet to write.")],
    threshold: options.Threshold = None,
    explain: Annotated[bool, Option("--explain", help="Add each row's main reasons.")] = False,
    change: options.Change = None,
    trusted: options.Trusted = "",
    device: options.Device = "auto",
) -> None:
    """Write each row's prediction, radius and probability."""
    from sdulearn.commands.predict import PredictRequest, predict_file

    request = PredictRequest(
        model=model,
        points=points,
        output=output,
        spec=spec,
        threshold=threshold,
        explain=explain,
        change=options.joined(change),
        trusted=options.names(trusted),
        device=device,
    )
    echo(describe_prediction(request, predict_file(request)))


@options.table_options(options.FinishedPairs, options.Reading, options.MovedModels)
def evaluate(
    spec: "TableSpec",
    model: options.ModelFile,
    points: options.PointsFile,
    pairs: Annotated[
        list[Path] | None,
        Option(help="Pairs that the model was not fitted on. Repeat it for more files."),
    ] = None,
    label_column: Annotated[str | None, Option(help="Or the column of true labels.")] = None,
    positive: Annotated[
        str | None, Option(help="The label of class 1, if the model's classes have other names.")
    ] = None,
    threshold: options.Threshold = None,
    change: options.Change = None,
    epsilon: Annotated[
        float | None, Option(min=0, help="The attacks' budget. By default the model's, or 0.1.")
    ] = None,
    norm: Annotated[options.Norm | None, Option(help="By default the model's.")] = None,
    trusted: options.Trusted = "",
    device: options.Device = "auto",
) -> None:
    """Measure clean, attacked and certified accuracy. It takes held-out pairs or labels."""
    from sdulearn.commands.evaluate import EvaluateRequest, evaluate_files

    request = EvaluateRequest(
        model=model,
        points=points,
        spec=spec,
        pairs=pairs or [],
        label_column=label_column,
        positive=positive,
        threshold=threshold,
        change=options.joined(change),
        epsilon=epsilon,
        norm=norm,
        trusted=options.names(trusted),
        device=device,
    )
    echo(describe_evaluation(request, evaluate_files(request)))


def columns(model: options.ModelFile, trusted: options.Trusted = "") -> None:
    """List what each column became in a model, and its unit."""
    from sdulearn.commands.predict import open_model
    from sdulearn.tabular.classifier import input_columns
    from sdulearn.tabular.spec import TableSpec

    with settings_worded(options.as_flag):
        opened = open_model(model, TableSpec(), device="cpu", trusted=options.names(trusted))
    echo(describe_columns(opened, input_columns(opened).dates))


def example(
    folder: Annotated[Path, Argument(help="Where to write them.")] = Path(),
    pictures: Annotated[
        bool, Option("--pictures", help="Write a folder of pictures to try ask on instead.")
    ] = False,
) -> None:
    """Write example files to try fit, predict and evaluate on."""
    from sdulearn.commands.example import write_example, write_example_pictures

    paths = [write_example_pictures(folder)] if pictures else write_example(folder)
    echo(f"Wrote {', '.join(str(path) for path in paths)}.")


COMMANDS = (fit, predict, evaluate, columns, example)
