"""Where a table lies in its file, and what reading it may cost."""

import gzip
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from sdulearn.core.errors import DataWarning, InputError
from sdulearn.tables.io import streams
from sdulearn.tables.io.raw_table import ReadOptions
from sdulearn.tables.io.reading import read_chunks, read_table


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, **options):
    Path("file.txt").write_text(content)
    return read_table(Path("file.txt"), ReadOptions(**options)).cells.to_dict("list")


TWO_COLUMNS = {"a": ["1", "3", "5"], "b": ["2", "4", "6"]}


@pytest.mark.parametrize("title", ["Survey, spring\n\n", "Our coffee survey\n", "Survey\n\n"])
def test_a_title_above_two_columns_is_skipped(title):
    with pytest.warns(DataWarning, match="table starts at line"):
        assert read(title + "a,b\n1,2\n3,4\n5,6\n") == TWO_COLUMNS


def test_a_title_above_one_column_is_skipped():
    with pytest.warns(DataWarning, match="table starts at line 3"):
        assert read("Our coffee survey\n\na\n1\n3\n5\n") == {"a": TWO_COLUMNS["a"]}


def test_options_overrule_the_margins():
    content = "Survey, spring\na,b\n1,2\n3,4\n5,6\n9,12\n"
    assert read(content, skip_rows=1, skip_footer=1) == TWO_COLUMNS
    assert read("a,b\nx,1\ny,2\nTotal,3\n", skip_footer=0)["a"] == ["x", "y", "Total"]


def test_a_last_row_called_sum_is_a_total_only_if_it_looks_like_one():
    items = "id,x\nmin,1\nmax,7\n"
    with pytest.warns(DataWarning, match="looks like an item"):
        assert read(items + "sum,4\n")["id"] == ["min", "max", "sum"]
    with pytest.warns(DataWarning, match="line 4.*total"):
        assert read(items + "sum,8\n")["id"] == ["min", "max"]


@pytest.mark.parametrize("ids", [["p1", "p2", "p3"], ["Ann Lee", "Bo Li", "Cy Young"]])
def test_a_last_item_with_nothing_but_an_id_is_no_note(ids):
    assert read("id,x,y\n{},1,2\n{},3,4\n{},,\n".format(*ids))["id"] == ids


def test_a_row_of_units_is_pointed_out():
    with pytest.warns(DataWarning, match="line 2 holds no value"):
        read("a,b\n-,-\n1,2\n3,4\n")


def test_one_column_of_decimal_commas_is_not_split():
    assert read("x\n1,5\n2,25\n3\n", decimal=",") == {"x": ["1,5", "2,25", "3"]}
    assert read("1,5\n2,25\n3,5\n", decimal=",") == {"1": ["1,5", "2,25", "3,5"]}
    assert read("1,2\n3,4\n5,6\n") == {"1": TWO_COLUMNS["a"], "2": TWO_COLUMNS["b"]}


def test_numpys_commented_header_names_the_right_columns():
    assert read("# a b\n1 2\n3 4\n5 6\n") == TWO_COLUMNS


def test_a_header_of_numbers_is_known_by_a_models_names():
    content = "400,450,520\n" + "0.1,0.2,0.3\n0.3,0.1,0.2\n" * 3
    assert list(read(content, known_names=("400", "450", "520"))) == ["400", "450", "520"]


def test_a_hidden_sheet_is_read_only_by_name():
    book = openpyxl.Workbook()
    for name, value in (("old", 1), ("new", 2)):
        sheet = book.create_sheet(name)
        sheet["B3"] = "x"
        sheet["B4"] = value
    book["old"].sheet_state = "hidden"
    book.save("book.xlsx")
    assert read_table(Path("book.xlsx"), ReadOptions()).cells.to_dict() == {"x": {4: "2"}}
    assert read_table(Path("book.xlsx#old"), ReadOptions()).cells.to_dict() == {"x": {4: "1"}}


def test_a_stray_cell_far_from_the_table_is_refused_before_the_sheet_is_loaded():
    book = openpyxl.Workbook()
    book.active["A1"] = "x"
    book.active["E1048576"] = 1
    book.save("book.xlsx")
    with pytest.raises(InputError, match=r"only 2 cell.*row 1,048,576 and column E"):
        read_table(Path("book.xlsx"), ReadOptions())


@pytest.mark.parametrize("name", ["notes.csv", "notes.parquet"])
def test_long_cells_make_short_chunks(name, monkeypatch):
    for module in ("grid", "formats"):
        monkeypatch.setattr(f"sdulearn.tables.io.{module}.BYTES_PER_CHUNK", 10_000)
    frame = pd.DataFrame({"x": range(100), "note": "n" * 1000})
    frame.to_csv("notes.csv", index=False)
    frame.to_parquet("notes.parquet")
    lengths = [len(chunk) for chunk in read_chunks(Path(name), ReadOptions())]
    assert sum(lengths) == 100
    assert max(lengths) <= 11


def test_the_search_for_an_encoding_does_not_unpack_a_whole_archive(monkeypatch):
    monkeypatch.setattr(streams, "_SAMPLE_SIZE", 1024)
    # Reading to its end would find that it is cut off.
    Path("big.gz").write_bytes(gzip.compress(b"a,b\n" * 2_000_000)[:-20])
    assert streams.resolve_encoding(Path("big.gz"), None) == "utf_8"
