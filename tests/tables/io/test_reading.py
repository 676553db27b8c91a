"""Files as people save them give the clean file's features, or an error with the cause."""

import bz2
import gzip
import lzma
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from sdulearn.cli.options import as_flag
from sdulearn.core.errors import DataWarning, InputError, MissingCellsWarning, settings_worded
from sdulearn.tables.encoder import TableEncoder
from sdulearn.tables.io.raw_table import ReadOptions
from sdulearn.tables.io.reading import read_chunks, read_table
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import read_points

pytestmark = pytest.mark.filterwarnings("ignore::sdulearn.core.errors.DataWarning")


@pytest.fixture(autouse=True)
def _as_on_the_command_line():
    with settings_worded(as_flag):
        yield


def features(path, **options):
    """The file's numbers as they are, and then a 0 or 1 for each category."""
    spec = TableSpec(scaling="none", **options)
    with warnings.catch_warnings(action="ignore", category=MissingCellsWarning):
        return TableEncoder(spec).fit_transform(read_points(Path(path), spec))


def written(content, name="file.txt"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


FORMS = {
    "semicolons and decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "tabs": lambda f: csv(f, sep="\t"),
    "Excel's hint": lambda f: "sep=|\n" + csv(f, sep="|"),
    "a BOM": lambda f: csv(f).encode("utf-8-sig"),
    "UTF-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "UTF-16 with no mark": lambda f: csv(f).encode("utf-16-be"),
    "UTF-32": lambda f: csv(f).encode("utf-32"),
    "Windows-1252": lambda f: csv(f).encode("cp1252"),
    "CRLF": lambda f: csv(f).replace("\n", "\r\n"),
    "CR": lambda f: csv(f).replace("\n", "\r"),
    "capitals": lambda f: csv(f).upper(),
    "a title": lambda f: "Coffee survey, spring\n\n" + csv(f),
    "a padded title": lambda f: "Survey,,,\nExported,2024-01-01,,\n,,,\n" + csv(f),
    "a total": lambda f: csv(f) + "Total,1,2,\n",
    "a footnote": lambda f: csv(f) + "Source: our survey\n",
    "notes after a total": lambda f: csv(f) + "Total,1,2,\n\nMade in May, by us\n* Rounded,,,\n",
    "R's row names": lambda f: f.to_csv(sep=" ", index_label=False, quoting=2),
    "cells padded with zeros": lambda f: csv(f).replace("noir", "noir\0\0"),
    "no cells for empty columns": lambda f: csv(f).replace("\n", ",approve,reject\n", 1),
    "empty rows": lambda f: csv(f).replace("\n", "\n\n,,,\n"),
    "empty columns": lambda f: "".join(f",{line},,\n" for line in csv(f).splitlines()),
    "spaces": lambda f: csv(f, quoting=2).replace(",", ", "),
    "thousands": lambda f: csv(f.assign(size=f["size"].map("{:,.2f}".format))),
    "pandas' index": lambda f: f.to_csv(),
    "gzip": lambda f: gzip.compress(csv(f).encode()),
    "bzip2": lambda f: bz2.compress(csv(f).encode()),
    "xz": lambda f: lzma.compress(csv(f).encode()),
    "Parquet": lambda f: f.set_index("id").to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_features(tables, form):
    frame = tables.points
    expected = np.c_[frame[["size", "weight"]], pd.get_dummies(frame["café"])].astype(float)
    np.testing.assert_array_equal(features(written(FORMS[form](frame))), expected)


def test_workbooks_and_archives(tables):
    with pd.ExcelWriter("book.xlsx") as book:
        tables.pairs.to_excel(book, sheet_name="pairs", index=False)
        tables.points.to_excel(book, sheet_name="points", index=False, startrow=2, startcol=1)
    with zipfile.ZipFile("one.zip", "w") as archive:
        archive.write("points.csv")
    for name in ("book.xlsx#points", "one.zip"):
        np.testing.assert_array_equal(features(name), features("points.csv"))
    with pytest.warns(DataWarning, match="Read the sheet pairs"):
        read_table(Path("book.xlsx"), ReadOptions())
    with pytest.raises(InputError, match="Did you mean points"):
        features("book.xlsx#point")


def test_arrays_in_every_form(tables):
    X = np.random.default_rng(0).random((30, 4)).round(5)
    np.save("x.npy", X.reshape(30, 2, 2).astype(">f8"))
    written(gzip.compress(Path("x.npy").read_bytes()), "x.npy.gz")
    np.savetxt("spaces.txt", X)
    np.savetxt("bare.csv", X, delimiter=",")
    pd.DataFrame(X).to_csv("counted.csv", index=False)
    for name in ("x.npy", "x.npy.gz", "spaces.txt", "bare.csv", "counted.csv"):
        np.testing.assert_array_equal(features(name), X)
    for zero_based in (True, False):
        dump_svmlight_file(X, np.ones(30), "x.txt", zero_based=zero_based)
        np.testing.assert_allclose(features("x.txt").toarray(), X)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "has no rows"),
        ("a,a\n1,2\n", "two columns called 'a'"),
        ("a,b\n1,2\n3,4\n5\n", "line 4 has 1 cells"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"),
        ('a,b\n1,2\n3,4\n"5,6\n', "line 4.*quote"),
        ("a,b\n1,2\n\n3,4\n5,6o\n", "line 5: '6o' in the column 'b'"),
        ("a,b\n1,2\n3,inf\n", "line 3: 'inf'"),
        ("a;b\n1,234;2\n3,456;4\n", r"line 2: 1,234 may have.*--decimal"),
        ("a;b\n1.234;2\n3.456;4\n", r"line 2: 1.234 may have.*--decimal"),
        ("name,2.5,3\nash,3.5,4\nelm,1.5,1\n", "line 1 may be the header"),
        ("a,b\n1,x\n1,x\n", "No column"),
        ("a;b|c\nd;e|f\n", "more than one way.*--separator"),
        ("名前,b\n日本語、,2\n".encode("shift_jis"), "--encoding"),
        ("400,450,520\n" + "0.1,0.2,0.3\n0.3,0.1,0.2\n" * 3, "line 1 may be the header"),
        ("2020,2021,2022,2023\n" + "9,3000,70,1\n4000,1,5000,3000\n" * 3, "may be the header"),
        ("x\n1,5\n2,25\n3,5\n", "one column with decimal commas.*--decimal ,"),
        ("a,b\n1,2\n3\x004,5\n", "line 3 has a zero byte"),
        ("% Made up\n@RELATION shop\n@attribute a real\n@data\n1\n", "ARFF or KEEL"),
        ('[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]\n', "is JSON"),
        ("a,b\n1,2\n" * 2000 + "," * 30_000, "limit is 20,000"),
        ("1 1:1\n1 1:nan\n", "line 2: 1:nan is not a finite"),
        ("1 1:1 1:2\n", "line 1.*index 1.*twice"),
        ("1 1:1\n1 999999999:1\n", "line 2.*the limit"),
        ("," * 30_000 + "a\n", "limit is 20,000"),
        ("a" * (1 << 24), "a line of over"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not a table"),
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-20], "truncated or damaged"),
        (gzip.compress(b"a,b\n1,2\n")[:10] + b"\xff" * 30, "truncated or damaged"),
        (lzma.compress(b"a,b\n1,2\n")[:30] + b"\xff" * 30, "truncated or damaged"),
        (b"PAR1\x15\x00", "truncated or damaged"),
        (b"\x93NUMPY\x01\x00", "not a whole array"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_a_fault_is_named(tables, content, message):
    with pytest.raises(InputError, match=message):
        features(written(content))


def test_options_settle_what_is_ambiguous(tables):
    path = written("a;b\n1,234;2\n3,456;4\n")
    assert features(path, decimal=",")[:, 0].tolist() == [1.234, 3.456]
    assert features(path, decimal=".")[:, 0].tolist() == [1234, 3456]
    path = written("x1,2.5,3\nx2,3.5,4\nx3,1.5,1\n")
    assert [len(features(path, header=header)) for header in (True, False)] == [2, 3]
    assert len(features(written("0,0.5,1,2\n3,1.5,4,7\n"))) == 2
    path = written("имя,b\n1,2\n".encode("cp1251"))
    assert list(read_table(path, ReadOptions(encoding="cp1251")).cells) == ["имя", "b"]


def test_libsvm_takes_its_width_and_base_from_training(tables):
    train = read_table(written("+1 0:2 1:1 3:1\n-1 3:4 1:2\n-1\n"), ReadOptions())
    encoder = TableEncoder(TableSpec(scaling="none")).fit(train)
    assert encoder.transform(train).toarray().tolist() == [[2, 1, 1], [0, 2, 4], [0, 0, 0]]
    test = read_table(written("+1 1:1\n+1 7:1\n"), ReadOptions())
    with pytest.warns(DataWarning, match="1 cell"):
        assert encoder.transform(test).toarray().tolist() == [[0, 1, 0], [0, 0, 0]]


def test_a_large_file_comes_in_chunks_with_its_lines(tables, monkeypatch):
    monkeypatch.setattr("sdulearn.tables.io.raw_table.CELLS_PER_CHUNK", 1)
    chunks = list(read_chunks(Path("points.csv"), ReadOptions()))
    assert [(len(chunk), chunk.cells.index[0]) for chunk in chunks] == [(100, 2), (100, 102)]


@pytest.mark.parametrize(
    ("content", "separator", "names"),
    [
        ("a;b|c\nd;e|f\n", ";", ["a", "b|c"]),
        ("a;b|c\nd;e|f\n", "|", ["a;b", "c"]),
        ("a^b\n1^2\n", "^", ["a", "b"]),
        ("a,b,c\td\n1,2,3\t4\n", "tab", ["a,b,c", "d"]),
        ("a,b,c\td\n1,2,3\t4\n", r"\t", ["a,b,c", "d"]),
        ("a,b\n1,2\n", ";", ["a,b"]),
    ],
)
def test_a_given_separator_is_the_only_one(tables, content, separator, names):
    table = read_table(written(content), ReadOptions(separator=separator, header=True))
    assert list(table.cells) == names


@pytest.mark.parametrize("separator", ["", ";;", '"'])
def test_an_impossible_separator_is_refused(tables, separator):
    with pytest.raises(InputError, match="Give one character"):
        features("points.csv", separator=separator)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("word", ["crème", "½", "°C", "±", "“x”", "€"])
@pytest.mark.parametrize("n_rows", [1, 3, 40])
def test_ids_that_are_no_prose_keep_their_spelling(tables, encoding, word, n_rows):
    rows = [[f"{word}{row}", f"{word}{row + 1}", "1"] for row in range(n_rows)]
    path = written("".join(";".join(row) + "\n" for row in rows).encode(encoding))
    assert read_table(path, ReadOptions(header=False)).cells.to_numpy().tolist() == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("padding", range(4))
def test_the_only_accent_may_come_late_and_at_the_end_of_a_block(
    tables, monkeypatch, encoding, padding
):
    monkeypatch.setattr("sdulearn.tables.io.streams._SAMPLE_SIZE", 64)
    last = "x" * padding + "é" * 40
    path = written(("a,b\n" + "1,x\n" * 50 + f"2,{last}\n").encode(encoding))
    assert read_table(path, ReadOptions()).cells["b"].iloc[-1] == last


def test_a_guess_of_windows_1252_is_announced(tables):
    with pytest.warns(DataWarning, match="read as Windows-1252.*--encoding"):
        read_table(written("имя,b\n1,2\n".encode("cp1251")), ReadOptions())


def test_compression_goes_by_content_and_not_by_name(tables):
    content = Path("points.csv").read_bytes()
    for path in (written(content, "plain.csv.gz"), written(bz2.compress(content), "other.gz")):
        np.testing.assert_array_equal(features(path), features("points.csv"))


@pytest.mark.parametrize(("known_names", "quoting"), [(("text",), False), ((), True)])
def test_one_column_of_sentences_is_not_split_at_its_spaces(tmp_path, known_names, quoting):
    texts = [f"Well, where is {'my new ' * (row % 7)}card {row}?" for row in range(30)]
    texts += [f"Card {row} is {'so ' * (row % 5)}late" for row in range(30)]
    lines = [f'"{text}"' if quoting and "," in text else text for text in texts]
    (tmp_path / "texts.csv").write_text("\n".join(["text", *lines]))
    (table,) = read_chunks(tmp_path / "texts.csv", ReadOptions(known_names=known_names))
    assert table.cells["text"].tolist() == texts


def test_an_empty_text_in_a_single_column_is_not_skipped_silently(tmp_path):
    pd.DataFrame({"text": ["late", None, "lost"]}).to_csv(tmp_path / "texts.csv", index=False)
    with pytest.warns(DataWarning, match="line 3.*skipped"):
        (table,) = read_chunks(tmp_path / "texts.csv", ReadOptions(known_names=("text",)))
    assert len(table) == 2


def test_json_lines_are_a_table(tables):
    path = written('{"a": 1, "b": {"c": 2}}\n\n{"b": {"c": 4}, "a": 3}\n', "items.jsonl")
    assert features(path).tolist() == [[1, 2], [3, 4]]


def test_a_stray_quote_in_a_tsv_swallows_no_row(tables):
    texts = [f"sentence number {number}" for number in range(20)]
    texts[4], texts[14] = '"opens with a quote', 'a screen of 15"'
    lines = [f"t{number}\t{text}\n" for number, text in enumerate(texts)]
    table = read_table(written("".join(lines), "new.tsv"), ReadOptions(header=False))
    assert table.cells.iloc[:, 1].tolist() == texts
