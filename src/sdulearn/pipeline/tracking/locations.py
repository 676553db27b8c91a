"""Mend where an MLflow database says that artifacts are. This is all our SQL on MLflow's tables.

MLflow stores absolute locations, and has no call that changes them. A test holds `COLUMNS` against
its schema.
"""

import sqlalchemy

COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def relocate(database_uri: str, old: str, new: str) -> None:
    """Let every stored location that starts with `old` start with `new`."""
    engine = sqlalchemy.create_engine(database_uri, poolclass=sqlalchemy.NullPool)
    with engine.begin() as database:
        for table, name in COLUMNS:
            column = sqlalchemy.column(name, sqlalchemy.String)
            is_stale = column.startswith(old, autoescape=True)
            moved = {name: sqlalchemy.func.replace(column, old, new)}
            database.execute(sqlalchemy.table(table, column).update().where(is_stale).values(moved))
