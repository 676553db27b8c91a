"""The options of the commands on users' own files. A class's docstring is its command's help.

The work is in other modules, which take seconds to import, so that `--help` can answer at once.
"""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Signature, get_annotations, signature
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from sdulearn.core.errors import InputError, settings_worded
from sdulearn.core.permissions import as_private_as

if TYPE_CHECKING:
    from sdulearn.tables.spec import TableSpec

# The arguments of the estimators whose flags are not called as they are.
_FLAG_NAMES = {"y": "label-column", "n_classes": "classes", "random_state": "seed"}
_LISTS_WITH_COMMAS = ("pair_columns", "answers")

_ModelFile = Annotated[Path, Argument(help="A model file, as `fit` and `ask` write it.")]
_PointsFile = Annotated[
    Path,
    Argument(
        help="The items, one a row: CSV, TSV, xlsx, Parquet, JSON Lines, npy or LIBSVM. Or a "
        "folder of pictures."
    ),
]
_MovedModel = Annotated[
    str | None,
    Option(
        metavar="FOLDER",
        help="The folder of the pretrained model that the fit used, if it has moved.",
    ),
]
_Classes = Annotated[
    str, Option(metavar="N|auto", help="The number of classes. auto counts them from the answers.")
]
_PairsAre = Annotated[
    Literal["similar", "dissimilar"] | None,
    Option(help="The answer of every pair, for a file with no column of answers."),
]
_Trusted = Annotated[
    str,
    Option(
        metavar="TYPES",
        help="For a model that holds your own classes: their import paths, with commas. "
        "Loading runs their code.",
    ),
]
_Device = Annotated[
    str, Option(metavar="DEVICE", help="Where to compute: auto, cpu, cuda or cuda:N.")
]
_Norm = Literal["l2", "linf", "l1"]


@dataclass(kw_only=True)
class Reading:
    """Reading tables."""

    id_column: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column of the items' ids. By default id, or the column whose values the "
            "pairs hold.",
        ),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark. By default it is detected.")
    ] = None
    encoding: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The character encoding, if it is neither Unicode nor Windows-1252.",
        ),
    ] = None
    separator: Annotated[
        str | None,
        Option(
            metavar="CHARACTER",
            help="The character between cells, or the word tab. By default it is detected.",
        ),
    ] = None
    header: Annotated[
        bool | None,
        Option(
            "--header/--no-header",
            help="Whether the items' table starts with column names. By default it is detected.",
        ),
    ] = None
    skip_rows: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Lines to skip above the items' table. By default titles are detected.",
        ),
    ] = None
    skip_footer: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Rows to skip below the items' table. By default notes and totals are detected.",
        ),
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        Option(help="How to read 01/02/2024, if the other dates leave that open."),
    ] = None

    @property
    def spec(self) -> "TableSpec":
        """All of a command's options that concern its tables."""
        from sdulearn.tables.spec import TableSpec

        given = {name: value for name, value in vars(self).items() if value is not None}
        given |= {name: names(given[name]) for name in _LISTS_WITH_COMMAS if name in given}
        return TableSpec.of(given)


@dataclass(kw_only=True)
class Encoding:
    """Encoding columns."""

    ignore: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Columns to leave out.")] = (
        None
    )
    categorical: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Columns to read as categories, even if they hold numbers."),
    ] = None
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Columns to use although they look like ids or free text."),
    ] = None
    text: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS",
            help="Columns of texts, for a pretrained model to embed. It needs the extra `embed`.",
        ),
    ] = None
    image: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS",
            help="Columns of pictures' paths, relative to the table's folder, for a pretrained "
            "model to embed. It needs the extra `embed`.",
        ),
    ] = None
    text_model: Annotated[
        str | None,
        Option(
            metavar="NAME|FOLDER",
            help="The pretrained model for texts. By default all-MiniLM-L6-v2.",
        ),
    ] = None
    image_model: Annotated[
        str | None,
        Option(
            metavar="NAME|FOLDER",
            help="The pretrained model for pictures. By default dinov2-small.",
        ),
    ] = None
    scaling: Annotated[
        Literal["auto", "standard", "feature", "shared", "none"],
        Option(
            help="Divide each numeric column by its winsorised standard deviation (standard), by "
            "its range (feature), by the range of all columns (shared), or by nothing. auto is "
            "feature for a table of mostly zeros, and otherwise standard."
        ),
    ] = "auto"


@dataclass(kw_only=True)
class Pairs:
    """Reading pairs."""

    first_row: Annotated[
        int | None,
        Option(
            min=0,
            max=1,
            metavar="0|1",
            help="Read the pairs as row numbers, counted from 0 or 1, in place of ids.",
        ),
    ] = None
    pair_columns: Annotated[
        str,
        Option(
            metavar="A,B,ANSWER",
            help="The columns of the two ids and of the answer. By default they are detected.",
        ),
    ] = ""
    answers: Annotated[
        str,
        Option(
            metavar="YES,NO",
            help="The words for similar and dissimilar, if they are not usual ones such as yes "
            "and no, or 1 and 0.",
        ),
    ] = ""
    skip_unknown_ids: Annotated[
        bool,
        Option(
            "--skip-unknown-ids",
            help="Skip and count the pairs that name no item. By default they are an error.",
        ),
    ] = False


@dataclass(kw_only=True)
class Learning(Encoding, Pairs, Reading):
    """What `ask` and `fit` share."""

    points: _PointsFile
    seed: Annotated[int, Option(min=0, metavar="N", help="The seed of every random choice.")] = 0
    device: _Device = "auto"


@dataclass(kw_only=True)
class Applying(Reading):
    """What `predict` and `evaluate` share."""

    model: _ModelFile
    points: _PointsFile
    threshold: Annotated[
        float | None,
        Option(
            metavar="P",
            help="Of two classes, predict class 1 only above this probability. By default 0.5.",
        ),
    ] = None
    change: Annotated[
        list[str] | None,
        Option(
            metavar="LIMITS",
            help="How far columns may change, as in 'Income=5%,Age=2,Home=any', with dates in "
            "days. Each prediction is certified or attacked within these limits.",
        ),
    ] = None
    trusted: _Trusted = ""
    device: _Device = "auto"
    text_model: _MovedModel = None
    image_model: _MovedModel = None


@dataclass(kw_only=True)
class Ask(Learning):
    """Answer questions about pairs on a page, and get a classifier.

    The page leads through four steps: answer, name the groups, measure the accuracy, and write the
    model. Each answer is saved at once, and the same command goes on from there. With --sheet, it
    writes a file of questions for other people instead.
    """

    pairs: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="The CSV file that keeps the answers. Repeat the option to give earlier files of "
            "answers first. With --sheet, all are only read.",
        ),
    ] = None
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The model file that the page's last step writes. By default model.sdu.",
        ),
    ] = None
    classes: _Classes = "auto"
    show: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS",
            help="Columns to show with each item, although the model does not read them.",
        ),
    ] = None
    sheet: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Open no page, and write the questions to an .xlsx, a .csv or a Label Studio "
            ".json.",
        ),
    ] = None
    step: Annotated[
        Literal["answer", "name", "measure"],
        Option(
            help="What the sheet holds: questions to learn from (answer), the groups found so far "
            "(name), or questions that measure the accuracy (measure)."
        ),
    ] = "answer"
    n: Annotated[
        int | None,
        Option(
            "-n",
            min=1,
            metavar="N",
            help="The number of questions on the sheet. By default 100, or 300 with "
            "`--step measure`.",
        ),
    ] = None
    labels: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="With --sheet: a filled sheet of `--step name`, or any table of ids and labels.",
        ),
    ] = None
    port: Annotated[
        int | None,
        Option(
            min=0,
            max=65535,
            metavar="PORT",
            help="The page's port. By default 8765, or a free one if that is taken.",
        ),
    ] = None
    browser: Annotated[
        bool, Option(help="Open the page in a browser, when run from a terminal.")
    ] = True


@dataclass(kw_only=True)
class Fit(Learning):
    """Learn a classifier from items and answers on pairs of them.

    It encodes the columns, trains and tunes the method, and writes one model file. It prints how it
    read the files, the classes that it found, and their accuracy, estimated from held-out pairs.
    Items in no pair are the unlabeled data.
    """

    pairs: Annotated[
        list[Path],
        Option(
            metavar="FILE",
            help="A table of two ids, or row numbers, and an answer. Repeat the option for more "
            "files.",
        ),
    ]
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ]
    classes: _Classes = "auto"
    label_column: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="A column with a few known labels, and empty elsewhere. They are trained on, and "
            "name the classes.",
        ),
    ] = None
    labels: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table of some ids and their labels, in place of --label-column. By default "
            "the names that `ask` kept beside a pairs file.",
        ),
    ] = None
    groups: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table of ids and groups. The items of a group are all of one class.",
        ),
    ] = None
    pairs_are: _PairsAre = None
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="One of `sdulearn methods`, or auto for the better of pair and pair-trees. By "
            "default pair, or pair-robust with --epsilon; if all answers are of one kind, su-sl "
            "or qsg-atsdu.",
        ),
    ] = None
    epsilon: Annotated[
        float | None,
        Option(
            min=0,
            metavar="SIZE",
            help="Train to withstand changes of the scaled features up to this size.",
        ),
    ] = None
    norm: Annotated[_Norm, Option(help="The norm of --epsilon and of the certified radii.")] = "l2"
    prior: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="The share of class 1, if there are two classes and it is known."
        ),
    ] = None
    review: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the answers that the model doubts most to this table."),
    ] = None

    @property
    def n_classes(self) -> int | str:
        from sdulearn.core.settings import N_CLASSES

        n_classes = int(self.classes) if self.classes.isdecimal() else self.classes
        if not N_CLASSES.allows(n_classes):
            raise InputError(f"--classes is {self.classes!r}. Give {N_CLASSES.wording}.")
        return 2 if n_classes == "auto" and self.prior is not None else n_classes


@dataclass(kw_only=True)
class Predict(Applying):
    """Write each item's predicted class, probability and certified radius.

    No change of the scaled features that is shorter than the radius can flip the prediction.
    Columns are matched to the model's by name, and the table may have any number of rows.
    """

    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="FILE", help="The table to write: .csv, .tsv or .parquet."
        ),
    ]
    explain: Annotated[
        bool, Option("--explain", help="Add the three cells that speak most for each prediction.")
    ] = False
    first_row: Annotated[
        int | None,
        Option(
            min=0,
            max=1,
            metavar="0|1",
            help="If the items have no ids, number them from 0 or 1. By default as in the fit.",
        ),
    ] = None


@dataclass(kw_only=True)
class Evaluate(Applying, Pairs):
    """Measure a model's clean, attacked and certified accuracy.

    Give held-out answers with --pairs, or true labels with --label-column. With neither, it prints
    the accuracy that `ask` measured for the model.
    """

    pairs: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Answered pairs that the model was not fitted on. Repeat the option for more "
            "files.",
        ),
    ] = None
    pairs_are: _PairsAre = None
    label_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of true labels, in place of --pairs.")
    ] = None
    positive: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="The true label that class 1 stands for, if the model's two classes have other "
            "names.",
        ),
    ] = None
    epsilon: Annotated[
        float | None,
        Option(
            min=0,
            metavar="SIZE",
            help="The largest change that an attack may make to the scaled features. By default "
            "the model's own, or 0.1.",
        ),
    ] = None
    norm: Annotated[
        _Norm | None, Option(help="The norm of --epsilon. By default the model's own.")
    ] = None


@dataclass(kw_only=True)
class Columns:
    """List how a model encodes each column, and the column's unit.

    A certified radius times the unit is a change of that column which the prediction withstands.
    """

    model: _ModelFile
    trusted: _Trusted = ""


@dataclass(kw_only=True)
class Example:
    """Write example files to try the other commands on.

    points.csv and pairs.csv are for `fit`, and new.csv and new-pairs.csv for `predict` and
    `evaluate`. They come from the breast cancer data that scikit-learn bundles.
    """

    folder: Annotated[Path, Argument(help="The folder to write into.")] = Path()
    pictures: Annotated[
        bool,
        Option("--pictures", help="Write a folder of handwritten digits instead, to try `ask` on."),
    ] = False


def _command(options: type, module: str) -> Callable[..., None]:
    """A command for Typer, which reads options only from a function's signature.

    It calls the function in `module` that is named like the class of its `options`.
    """

    def command(**arguments: Any) -> None:
        work = resolve_name(f"{__package__}.{module}:{command.__name__}")
        with settings_worded(as_flag), as_private_as(_inputs(arguments)):
            work(options(**arguments))

    parameters = signature(options).parameters
    own_first = [parameters[name] for base in options.__mro__ for name in get_annotations(base)]
    command.__name__ = options.__name__.lower()
    command.__doc__ = options.__doc__
    command.__signature__ = Signature(own_first)  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in own_first}
    return command


def _inputs(arguments: dict[str, Any]) -> list[Path]:
    """The files that a command reads. A workbook's path may end in #SHEET."""
    given = [arguments.get(name) for name in ("model", "points", "labels", "groups")]
    paths = [path for path in (*given, *(arguments.get("pairs") or ())) if path is not None]
    return [path if path.exists() else Path(str(path).rpartition("#")[0] or path) for path in paths]


COMMANDS = (
    _command(Ask, "ask"),
    _command(Fit, "fit"),
    _command(Predict, "predict"),
    _command(Evaluate, "evaluate"),
    _command(Columns, "predict"),
    _command(Example, "example"),
)


def names(text: str) -> list[str]:
    """The names in a list that is written with commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def as_flag(name: str, value: object) -> str:
    """A setting as it is typed in a shell, such as --first-row 1."""
    flag = _FLAG_NAMES.get(name, name.replace("_", "-"))
    if value is None or value is True:
        return f"--{flag}"
    if value is False:
        return f"--no-{flag}"
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"--{flag} {shlex.quote(text)}"
