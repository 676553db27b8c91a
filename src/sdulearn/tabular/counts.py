"""Count the cells that an encoding could not take as they were, and tell the user."""

from collections import Counter
from dataclasses import dataclass, field

from sdulearn.errors import MissingCellsWarning, warn_data

# In fewer rows, a column may be empty by chance.
_MIN_ROWS_FOR_LOST_COLUMN = 20


@dataclass
class CellCounts:
    """A running tally, so that a file that is encoded in chunks gets one warning."""

    missing: int = 0
    unseen: int = 0
    """Cells with a category, or a LIBSVM index, that the fit did not see."""
    n_rows: int = 0
    by_column: Counter[str] = field(default_factory=Counter)
    """The missing and the unseen cells together."""
    first_without_item: dict[str, str] = field(default_factory=dict)
    """For each column of texts or pictures that has empty cells, where the first of them is."""

    def add(self, column: str, *, missing: int, unseen: int = 0) -> None:
        self.missing += missing
        self.unseen += unseen
        self.by_column[column] += missing + unseen

    def warn(self, source: str) -> None:
        """Warn of each count that is not 0."""
        if self.missing:
            message = f"{source} has {self.missing:,} missing cell(s), which were filled."
            warn_data(message, MissingCellsWarning)
        if self.unseen:
            warn_data(
                f"{source} has {self.unseen:,} cell(s) with a category or a feature index that "
                "the fit did not see. They were taken as missing."
            )
        for column, place in self.first_without_item.items():
            warn_data(
                f"The column {column!r} is empty in {self.by_column[column]:,} row(s), first at "
                f"{place}. They got its average embedding, which says nothing about their class. "
                "Fill those cells, or take the rows out."
            )
        lost = [name for name, count in self.by_column.items() if count == self.n_rows]
        if lost and self.n_rows >= _MIN_ROWS_FOR_LOST_COLUMN:
            warn_data(
                f"{len(lost):,} column(s) of {source}, such as {lost[0]!r}, hold nothing that the "
                "model can use, so it may be far less accurate than its estimate."
            )
