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

_ModelFile = Annotated[Path, Argument(help="A model file.")]
_PointsFile = Annotated[
    Path,
    Argument(
        help="A row for each item: CSV, TSV, xlsx, Parquet, JSON Lines, npy or LIBSVM. Or a folder "
        "of pictures."
    ),
]
_MovedModel = Annotated[
    str | None, Option(metavar="FOLDER", help="Where the fit's pretrained model lies now.")
]
_Classes = Annotated[
    str, Option(metavar="N|auto", help="How many classes there are. auto counts them.")
]
_PairsAre = Annotated[
    Literal["similar", "dissimilar"] | None, Option(help="The answer of pairs that have none.")
]
_Trusted = Annotated[
    str, Option(metavar="TYPES", help="Types that loading the model may import and run.")
]
_Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
_Norm = Literal["l2", "linf", "l1"]


@dataclass(kw_only=True)
class Reading:
    """How to read a table."""

    id_column: Annotated[
        str | None, Option(help="The column of ids. By default id, or the one that the pairs hold.")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, if it is ambiguous.")
    ] = None
    encoding: Annotated[
        str | None, Option(help="Of text files that are not Unicode or Windows-1252.")
    ] = None
    separator: Annotated[
        str | None, Option(help="The character between cells, or tab, if it is not found rightly.")
    ] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the points have one, if ambiguous."),
    ] = None
    skip_rows: Annotated[
        int | None, Option(min=0, help="The lines above the points' table, if not found rightly.")
    ] = None
    skip_footer: Annotated[
        int | None, Option(min=0, help="The rows of notes or totals below it, likewise.")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="How to read 01/02/2024, if it is ambiguous.")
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
    """How to encode its columns."""

    ignore: Annotated[list[str] | None, Option(help="Leave these out.", metavar="COLUMNS")] = None
    categorical: Annotated[
        list[str] | None, Option(help="Read these as categories.", metavar="COLUMNS")
    ] = None
    keep: Annotated[
        list[str] | None, Option(help="Use these although they look like ids.", metavar="COLUMNS")
    ] = None
    text: Annotated[
        list[str] | None, Option(help="Read the meaning of these texts.", metavar="COLUMNS")
    ] = None
    image: Annotated[
        list[str] | None,
        Option(help="These hold paths of pictures, from the table's folder.", metavar="COLUMNS"),
    ] = None
    text_model: Annotated[
        str | None,
        Option(
            metavar="NAME|FOLDER",
            help="The pretrained model of texts. By default all-MiniLM-L6-v2.",
        ),
    ] = None
    image_model: Annotated[
        str | None,
        Option(metavar="NAME|FOLDER", help="That of pictures. By default dinov2-small."),
    ] = None
    scaling: Annotated[
        Literal["auto", "standard", "feature", "shared", "none"],
        Option(help="Divide numbers by each column's clipped deviation, its range, or one range."),
    ] = "auto"


@dataclass(kw_only=True)
class Pairs:
    """How to read the pairs files."""

    first_row: Annotated[
        int | None, Option(min=0, max=1, help="The pairs hold row numbers, counted from this.")
    ] = None
    pair_columns: Annotated[
        str,
        Option(
            metavar="A,B,ANSWER", help="The columns of the pairs, if they have more than three."
        ),
    ] = ""
    answers: Annotated[
        str,
        Option(metavar="YES,NO", help="The words for alike and not alike, if they are unusual."),
    ] = ""
    skip_unknown_ids: Annotated[
        bool, Option("--skip-unknown-ids", help="Skip and count the pairs that name no row.")
    ] = False


@dataclass(kw_only=True)
class Learning(Encoding, Pairs, Reading):
    """What `ask` and `fit` share."""

    points: _PointsFile
    seed: Annotated[int, Option(min=0)] = 0
    device: _Device = "auto"


@dataclass(kw_only=True)
class Applying(Reading):
    """What `predict` and `evaluate` share."""

    model: _ModelFile
    points: _PointsFile
    threshold: Annotated[
        float | None,
        Option(
            metavar="P", help="Of two classes, predict 1 above this probability. By default 0.5."
        ),
    ] = None
    change: Annotated[
        list[str] | None,
        Option(
            metavar="LIMITS",
            help="Prove or flip each prediction when only these columns move, and only so far, as "
            "in 'Income=5%,Age=2,Home=any'. Dates move by days.",
        ),
    ] = None
    trusted: _Trusted = ""
    device: _Device = "auto"
    text_model: _MovedModel = None
    image_model: _MovedModel = None


@dataclass(kw_only=True)
class Ask(Learning):
    """Answer questions about pairs on a page, and get a classifier."""

    pairs: Annotated[
        list[Path] | None,
        Option(help="The CSV file that gets the answers. Repeat it to give earlier files first."),
    ] = None
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="The model file that finishing writes. By default model.sdu."
        ),
    ] = None
    classes: _Classes = "auto"
    show: Annotated[
        list[str] | None,
        Option(help="Show these too, although the model does not read them.", metavar="COLUMNS"),
    ] = None
    sheet: Annotated[
        Path | None,
        Option(help="Write the questions to an .xlsx, a .csv or a Label Studio .json instead."),
    ] = None
    step: Annotated[
        Literal["answer", "name", "measure"],
        Option(
            help="What is on it: questions that teach, groups to name, or questions that measure."
        ),
    ] = "answer"
    n: Annotated[
        int | None,
        Option(
            "-n", min=1, help="The number of questions on it. By default 100, or 300 to measure."
        ),
    ] = None
    labels: Annotated[
        Path | None, Option(help="For a sheet: a filled sheet of names, or other ids and labels.")
    ] = None
    port: Annotated[
        int | None, Option(min=0, max=65535, help="By default 8765, or a free port.")
    ] = None
    browser: Annotated[bool, Option(help="Open the page, if this is a terminal.")] = True


@dataclass(kw_only=True)
class Fit(Learning):
    """Learn a classifier from items and answers on pairs of them."""

    pairs: Annotated[
        list[Path],
        Option(help="A table of two ids, or row numbers, and an answer. Repeat it for more files."),
    ]
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")]
    classes: _Classes = "auto"
    label_column: Annotated[
        str | None, Option(help="A column with a few known labels, which teach and name classes.")
    ] = None
    labels: Annotated[Path | None, Option(help="Or a table of some ids and their labels.")] = None
    groups: Annotated[
        Path | None, Option(help="A table of ids and groups, whose rows all belong together.")
    ] = None
    pairs_are: _PairsAre = None
    method: Annotated[
        str | None,
        Option(help="By default, one that suits the pairs. auto tries both kernels and trees."),
    ] = None
    epsilon: Annotated[
        float | None, Option(min=0, help="Train to withstand changes of this size, after scaling.")
    ] = None
    norm: Annotated[_Norm, Option(help="How epsilon and radii are measured.")] = "l2"
    prior: Annotated[float | None, Option(help="The share of class 1, if it is known.")] = None
    review: Annotated[
        Path | None, Option(help="Write the answers that the model doubts most to this file.")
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
    """Write each row's prediction, radius and probability."""

    output: Annotated[Path, Option("--output", "-o", help="A .csv, .tsv or .parquet to write.")]
    explain: Annotated[bool, Option("--explain", help="Add each row's main reasons.")] = False
    first_row: Annotated[
        int | None,
        Option(min=0, max=1, help="Number rows with no id from this. By default as in fit."),
    ] = None


@dataclass(kw_only=True)
class Evaluate(Applying, Pairs):
    """Measure clean, attacked and certified accuracy. It takes held-out pairs or labels.

    With neither, it prints the accuracy that was measured for the model.
    """

    pairs: Annotated[
        list[Path] | None,
        Option(help="Pairs that the model was not fitted on. Repeat it for more files."),
    ] = None
    pairs_are: _PairsAre = None
    label_column: Annotated[str | None, Option(help="Or the column of true labels.")] = None
    positive: Annotated[
        str | None, Option(help="The label of class 1, if the model's classes have other names.")
    ] = None
    epsilon: Annotated[
        float | None, Option(min=0, help="The attacks' budget. By default the model's, or 0.1.")
    ] = None
    norm: Annotated[_Norm | None, Option(help="By default the model's.")] = None


@dataclass(kw_only=True)
class Columns:
    """List what each column became in a model, and its unit."""

    model: _ModelFile
    trusted: _Trusted = ""


@dataclass(kw_only=True)
class Example:
    """Write example files to try fit, predict and evaluate on."""

    folder: Annotated[Path, Argument(help="Where to write them.")] = Path()
    pictures: Annotated[
        bool, Option("--pictures", help="Write a folder of pictures to try ask on instead.")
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
