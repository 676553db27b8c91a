"""Put the tables of the scorecard and of the speed benchmark into docs/results.md.

    python -m benchmarks.page results/scorecard/COMMIT.md results/speed.md

Each table replaces the text between the page's `<!-- NAME -->` and `<!-- end -->`.
"""

import argparse
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/results.md"


def filled(page: str, tables: dict[str, str]) -> str:
    """A place with no new table keeps the one that it has."""

    def fill(place: re.Match[str]) -> str:
        name, old = place.groups()
        return f"<!-- {name} -->\n{tables.get(name, old).strip()}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->(.*?)<!-- end -->", fill, page, flags=re.DOTALL)


def speed_tables(output: str) -> dict[str, str]:
    """The benchmark's first line, as `machine`, and each of its parts under its name."""
    machine, *parts = re.split(r"^## (\w+)$", output, flags=re.MULTILINE)
    return {"machine": machine, **dict(zip(parts[::2], parts[1::2], strict=True))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorecard", type=Path)
    parser.add_argument("speed", type=Path)
    files = parser.parse_args()
    tables = {"scorecard": files.scorecard.read_text(), **speed_tables(files.speed.read_text())}
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8"), tables), encoding="utf-8")


if __name__ == "__main__":
    main()
