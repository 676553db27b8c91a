"""Read pairs and groups that are given in Python, and match them to the rows of a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd

from sdulearn.errors import InputError, setting
from sdulearn.io.raw_table import RawTable, as_raw_table
from sdulearn.tabular.answers import Answers, parse_answers
from sdulearn.tabular.ids import Points, RowFinder, finder_by_index
from sdulearn.tabular.labels import match_listing
from sdulearn.tabular.matching import Finders, finders_by_column, finders_by_number, finders_of
from sdulearn.tabular.spec import TableSpec


def match_pairs(points: Points, pairs: Any, spec: TableSpec) -> Answers:
    """The answers in `pairs`: a table, or a Series or a table under a MultiIndex of two ids."""
    if isinstance(pairs, pd.MultiIndex):
        pairs = pairs.to_frame(index=False, name=["first", "second"][: pairs.nlevels])
    elif isinstance(pairs, pd.Series | pd.DataFrame) and pairs.index.nlevels == 2:
        # The two levels often have one name, which two columns cannot.
        pairs = pairs.rename_axis(["first", "second"]).reset_index()
    table = as_raw_table(pairs, "pairs")
    return parse_answers([table], _finders(points, spec.first_row), spec)


def _finders(points: Points, first_row: int | None) -> Finders:
    """As for a file, unless the frame has an index of its own and nothing else was named."""
    table = points.table
    index = table.cells.index
    is_default_index = index.name is None and np.array_equal(index, np.arange(len(table)))
    if first_row is not None or points.ids is not None or is_default_index:
        return finders_of(points, first_row)

    by_index = finder_by_index(table)
    by_number = finders_by_number(table)
    by_column = finders_by_column(table)
    if index.name is not None:
        return Finders([by_index], unlikely=by_number + by_column)
    if by_column and not index.is_unique:  # As pd.concat leaves it.
        return Finders(by_column, unlikely=by_number)
    return Finders([by_index, *by_column], unlikely=by_number)


def groups_by_position(
    groups: Any, points: RawTable, finder: RowFinder, *, skip_unknown_ids: bool
) -> Any:
    """`groups` for an estimator, from lists or a table that name the rows as `finder` expects.

    A group's name for each of the points names no row, so it is passed on as it is.
    """
    if isinstance(groups, dict):
        groups = pd.Series(groups)
    if not pd.api.types.is_list_like(groups):
        raise InputError(f"{setting('groups')} is {groups!r}. Give a table of ids and groups.")
    if isinstance(groups, pd.DataFrame):
        frame = groups
    elif all(map(pd.api.types.is_list_like, groups)):
        members = [(row, f"group {number}") for number, rows in enumerate(groups) for row in rows]
        frame = pd.DataFrame(members, columns=["id", "group"])
    elif isinstance(groups, pd.Series) and not groups.index.equals(points.cells.index):
        frame = groups.rename_axis("id").reset_index(name="group")
    else:
        return groups
    table = as_raw_table(frame.rename(columns=str), "groups")
    return match_listing(table, finder, holds="group", skip_unknown_ids=skip_unknown_ids).groups()
