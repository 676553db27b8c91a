"""Options that several commands share."""

import shlex
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

from typer import Argument, Option

from sdulearn.errors import InputError, settings_worded

# The arguments of the estimators whose flags are not called as they are.
_FLAG_NAMES = {"y": "label-column", "n_classes": "classes", "random_state": "seed"}
_LISTS_WITH_COMMAS = ("pair_columns", "answers")

Command = Callable[..., None]

ModelFile = Annotated[Path, Argument(help="A model file.")]
PointsFile = Annotated[
    Path,
    Argument(
        help="A row for each item: CSV, TSV, xlsx, Parquet, npy or LIBSVM. Or a folder of pictures."
    ),
]
_MovedModel = Annotated[
    str | None, Option(metavar="FOLDER", help="Where the fit's pretrained model lies now.")
]
Classes = Annotated[
    str, Option(metavar="N|auto", help="How many classes there are. auto counts them.")
]
Seed = Annotated[int, Option(min=0)]
Threshold = Annotated[
    float | None,
    Option(metavar="P", help="Of two classes, predict 1 above this probability. By default 0.5."),
]
Change = Annotated[
    list[str] | None,
    Option(
        metavar="LIMITS",
        help="Prove or flip each prediction when only these columns move, and only so far, as in "
        "'Income=5%,Age=2,Home=any'. Dates move by days.",
    ),
]
Trusted = Annotated[
    str, Option(metavar="TYPES", help="Types that loading the model may import and run.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Norm = Literal["l2", "linf", "l1"]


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


class Columns:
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


class FinishedPairs(Pairs):
    """For files to which no answer is added, and which may so lack a column of them."""

    pairs_are: Annotated[
        Literal["similar", "dissimilar"] | None, Option(help="The answer of pairs that have none.")
    ] = None


class MovedModels:
    """For a fitted model whose pretrained models have moved."""

    text_model: _MovedModel = None
    image_model: _MovedModel = None


class RowNumbers:
    """For output about rows that have no ids."""

    first_row: Annotated[
        int | None,
        Option(min=0, max=1, help="Number rows with no id from this. By default as in fit."),
    ] = None


def table_options(*groups: type) -> Callable[[Command], Command]:
    """Give a command the options that `groups` declare, which it receives as one `spec`.

    Typer reads a command's options from its signature, and has no way to share a set of them.
    """
    shared = {
        name: Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(group, name), annotation=hint)
        for group in groups
        for name, hint in get_type_hints(group, include_extras=True).items()
    }

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_spec(**arguments: Any) -> None:
            from sdulearn.tabular.spec import TableSpec

            given = {name: value for name in shared if (value := arguments.pop(name)) is not None}
            given |= {name: names(given[name]) for name in _LISTS_WITH_COMMAS if name in given}
            with settings_worded(as_flag):
                command(spec=TableSpec(**given), **arguments)

        own = [one for one in signature(command).parameters.values() if one.name != "spec"]
        parameters = [*own, *shared.values()]
        with_spec.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        with_spec.__annotations__ = {one.name: one.annotation for one in parameters}
        return with_spec

    return decorate


def names(text: str) -> list[str]:
    """The names in a list that is written with commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def n_classes(text: str) -> int | str:
    """The value of --classes."""
    if text == "auto":
        return text
    if not text.isdecimal() or int(text) < 2:
        raise InputError(f"--classes is {text!r}. Give a whole number from 2 up, or auto.")
    return int(text)


def joined(lists: list[str] | None) -> str | None:
    """One list with commas, from an option that may be given several times."""
    return ",".join(lists) if lists else None


def as_flag(name: str, value: object) -> str:
    """A setting as it is typed in a shell, such as --first-row 1."""
    flag = _FLAG_NAMES.get(name, name.replace("_", "-"))
    if value is None or value is True:
        return f"--{flag}"
    if value is False:
        return f"--no-{flag}"
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"--{flag} {shlex.quote(text)}"
