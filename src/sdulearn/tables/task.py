"""From a user's files to a task: the rows, their ids, the answered pairs, labels and groups."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sdulearn.core.errors import InputError, setting, warn_data, without_data_warnings
from sdulearn.core.pair_arguments import check_supervision
from sdulearn.core.pairs import Supervision
from sdulearn.core.types import Matrix, Positions
from sdulearn.tables.answers import Answers, parse_answers
from sdulearn.tables.classifier import TableClassifier, encoder_of
from sdulearn.tables.columns import HOLDS_THE_IDS
from sdulearn.tables.content_keys import ContentFinder
from sdulearn.tables.encoder import Encoder, TableEncoder
from sdulearn.tables.ids import Points, RowFinder
from sdulearn.tables.io.cells import cell_texts
from sdulearn.tables.io.paths import check_distinct
from sdulearn.tables.io.raw_table import STANDARD_COLUMNS, RawTable, ReadOptions, positional_names
from sdulearn.tables.io.reading import read_chunks, read_table
from sdulearn.tables.labels import Listing, match_listing, parse_labels
from sdulearn.tables.matching import finders_of
from sdulearn.tables.spec import TableSpec

_DEFAULT_ID_COLUMN = "id"


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a user's files say. Pairs and groups hold positions among the `points`."""

    spec: TableSpec
    points: Points
    answers: Answers
    labels: NDArray[Any] | None
    """Of shape (n_rows,), with None for an unknown label. None if none were given."""
    labels_table: RawTable
    """The table that `labels` came from."""
    groups: list[Positions]

    def encode(self, device: str) -> tuple[TableEncoder, Matrix]:
        """An encoder fitted on all rows, and their features, against which the ids are checked."""
        encoder = TableEncoder(self.spec, device=device)
        X = encoder.fit_transform(self.points, pairs=self.answers.pairs)
        self.answers.check_matching(X)
        return encoder, X

    def supervision(self, *, has_two_classes: bool) -> Supervision:
        """The answers, checked, with the rows that are in no pair as the unlabeled ones."""
        answers = self.answers
        supervision, _ = check_supervision(
            len(self.points),
            answers.similar,
            answers.dissimilar,
            None,
            chosen=answers.pairs[answers.chosen],
            has_two_classes=has_two_classes,
        )
        return supervision


def load_task(
    points: Path,
    pairs: Sequence[Path],
    spec: TableSpec,
    *,
    label_column: str | None = None,
    labels: Path | None = None,
    groups: Path | None = None,
    model: TableClassifier | None = None,
    is_unfinished: bool = False,
) -> Task:
    """Read a table or a folder of pictures, and the files that refer to its rows.

    Known labels are in `label_column` or in the file `labels`. With a fitted `model`, the table is
    read as that expects. If the answering `is_unfinished`, there need be no answer yet, and skipped
    ones get no warning.
    """
    rows = read_points(points, spec, label_column=label_column, model=model)
    with without_data_warnings() if is_unfinished else nullcontext():
        answers = read_answers(pairs, rows, spec, may_be_empty=is_unfinished)
    known, labels_table = rows.labels, rows.table
    if labels is not None:
        listing = _read_listing(labels, answers.finder, spec, holds="label")
        known, labels_table = listing.labels(len(rows)), listing.table
    if known is not None and all(label is None for label in known):
        warn_data(
            f"{labels_table.source} holds no label, so the classes get no names. Fill some in."
        )
        known = None
    members = []
    if groups is not None:
        members = _read_listing(groups, answers.finder, spec, holds="group").groups()
    return Task(
        spec=spec,
        points=rows.with_ids_of(answers.finder),
        answers=answers,
        labels=known,
        labels_table=labels_table,
        groups=members,
    )


def read_points(
    path: Path,
    spec: TableSpec,
    *,
    label_column: str | None = None,
    model: TableClassifier | None = None,
) -> Points:
    """The rows of `load_task` alone. By default a column called id holds the ids."""
    if model is not None:
        table = read_table(path, _options_for(model, spec), may_be_folder=True)
        return _points_for(model, table, spec.id_column, label_column)

    embedded = [name for entry in (*spec.text, *spec.image) for name in entry.split(",")]
    # A number is the position of a column in a table with no header.
    names = [spec.id_column or _DEFAULT_ID_COLUMN, label_column, *embedded]
    known_names = tuple(name for name in names if name and not name.isdigit())
    table = read_table(path, replace(spec, known_names=known_names), may_be_folder=True)
    points = split_points(table, spec.id_column, label_column)

    # Texts and pictures stay features even if they are the ids.
    needed = {table.picture_column, *map(table.find_column, embedded)}
    if points.id_column is None or points.id_column not in needed or not table.has_header:
        return points
    cells = points.table.cells.assign(**{points.id_column: table.cells[points.id_column]})
    return replace(points, table=replace(points.table, cells=cells), is_set_apart=False)


def stream_points(
    path: Path, spec: TableSpec, model: TableClassifier, *, max_rows: int
) -> Iterator[Points]:
    """The rows of `read_points` in blocks, so that a file of any length takes bounded memory."""
    for chunk in read_chunks(path, _options_for(model, spec), may_be_folder=True):
        for start in range(0, len(chunk), max_rows):
            table = chunk.take(slice(start, start + max_rows))
            yield _points_for(model, table, spec.id_column).with_ids(table.index_column)


def read_answers(
    paths: Sequence[Path], points: Points, spec: TableSpec, *, may_be_empty: bool = False
) -> Answers:
    """Read pairs files. They hold the ids of `points`, row numbers, or the values of a column."""
    check_distinct(paths)
    options = replace(side_file_options(spec), usual_header=STANDARD_COLUMNS, may_be_tasks=True)
    tables = [read_table(path, options) for path in paths]
    finders = finders_of(points, spec.first_row)
    answers = parse_answers(tables, finders, spec, may_be_empty=may_be_empty)
    by_number = answers.id_column is None and not isinstance(answers.finder, ContentFinder)
    is_presumed = spec.first_row is None and by_number and not answers.is_standard
    if is_presumed and len(answers.pairs) and answers.pairs.min() > 0:
        warn_data(
            f"The row numbers in {answers.source} were counted from 0, but no pair holds row 0. "
            f"{setting('first_row', 1)} counts from 1, and {setting('first_row', 0)} ends this "
            "warning."
        )
    return answers


def _read_listing(path: Path, finder: RowFinder, spec: TableSpec, *, holds: str) -> Listing:
    """Read a file that names rows as `finder` expects. `holds` is "label" or "group"."""
    table = read_table(path, side_file_options(spec))
    return match_listing(table, finder, holds=holds, skip_unknown_ids=spec.skip_unknown_ids)


def side_file_options(options: ReadOptions) -> ReadOptions:
    """For pairs, labels and groups. A header is read as a row: only the ids tell it from one."""
    return ReadOptions(
        decimal=".",
        encoding=options.encoding,
        header=False,
        separator=options.separator,
        separator_may_differ=True,
    )


def split_points(
    table: RawTable, id_column: str | None, label_column: str | None, classes: Collection[Any] = ()
) -> Points:
    """Set the ids and the labels of a table apart from its features.

    A label among the known `classes` is never taken for a marker of a missing one.
    """
    is_presumed = not id_column
    if id_column:
        id_column = table.require_column(id_column)
    else:
        id_column = table.find_column(_DEFAULT_ID_COLUMN)
    ids = cell_texts(table.cells[id_column]) if id_column else None

    labels = None
    if label_column:
        label_column = table.require_column(label_column)
        labels = parse_labels(table.cells[label_column], classes)

    features = table.cells.drop(columns=[name for name in (id_column, label_column) if name])
    if not table.has_header:
        features = features.set_axis(positional_names(features.shape[1]), axis=1)
    return Points(
        replace(table, cells=features),
        id_column,
        ids,
        labels,
        is_set_apart=ids is not None,
        is_presumed=is_presumed,
        with_labels=table if label_column else None,
    )


def _options_for(model: TableClassifier, options: ReadOptions) -> ReadOptions:
    """`options`, with the model's columns as the names by which a header is known."""
    encoder = encoder_of(model)
    if encoder.n_positional_columns is None:
        return replace(options, known_names=tuple(encoder.names))
    if not encoder.texts:
        return options
    # Nothing tells a short text from a header, or a comma in it from a separator.
    separator = "tab" if encoder.n_positional_columns == 1 and encoder.id_column is None else None
    return replace(options, expects_header=False, separator=options.separator or separator)


def _points_for(
    model: TableClassifier, table: RawTable, id_column: str | None, label_column: str | None = None
) -> Points:
    """`table` with the ids that were asked for, or else with the fit's if it has them too."""
    encoder = encoder_of(model)
    if table.picture_column is not None:
        table = _as_pictures_of(encoder, table)
        return split_points(table, id_column, label_column, model.classes_)
    fits_column = table.find_column(encoder.id_column) if encoder.id_column else None
    # A column that the model reads, or whose place it counts, has to stay in the table.
    by_position = encoder.n_positional_columns is not None
    is_counted = by_position and HOLDS_THE_IDS in encoder.left_out.values()
    if (encoder.id_column in encoder.names or is_counted) and id_column in (None, fits_column):
        return split_points(table, None, label_column, model.classes_).with_ids(fits_column)

    # With no header, only a column more than the features shows that the ids are there.
    n_columns = table.cells.shape[1] - int(label_column is not None)
    if not table.has_header and n_columns == encoder.n_positional_columns:
        fits_column = None
    return split_points(table, id_column or fits_column, label_column, model.classes_)


def _as_pictures_of(encoder: Encoder, folder: RawTable) -> RawTable:
    """A folder's table, with its pictures in the column that the model reads."""
    if len(encoder.columns) != 1 or not encoder.pictures:
        raise InputError(
            f"{folder.source} is a folder, which suits only a model that reads one picture and "
            "nothing else. Give a table like the fit's."
        )
    (name,) = encoder.pictures
    cells = folder.cells.rename(columns={folder.picture_column: name})
    return replace(folder, cells=cells, picture_column=name)
