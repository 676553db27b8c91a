from pathlib import Path

import pytest

from asking import lines_of
from sdulearn import InputError
from sdulearn.asking.pairs_file import NewLine, PairsFile, PairsLayout, sole_writer
from sdulearn.tables.pair_columns import Origin
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import load_task


def read_answers(path, words=()):
    return load_task(Path("points.csv"), [path], TableSpec(answers=words)).answers


def reopen(path, words=()):
    return PairsFile(path, PairsLayout.of(read_answers(path, words).tables[-1], words))


def add(file, ids, answer, *, chosen):
    file.change({}, [NewLine(ids, answer, Origin.CHOSEN if chosen else Origin.RANDOM)])


def test_a_line_can_be_changed_or_removed(tmp_path):
    file = PairsFile(tmp_path / "pairs.csv", PairsLayout())
    add(file, ("11", "2"), "same", chosen=True)
    add(file, ("1", "2"), "same", chosen=True)
    file.change({0: "different"}, [])
    file.remove(1)
    assert file.path.read_text() == "a,b,answer,chosen\n11,2,different,true\n"


@pytest.mark.parametrize(
    ("earlier", "words"),
    [
        (b"first,second,alike\np1,p2,yes\np3,p4,no", ()),
        (b'\xef\xbb\xbf"Note";"Left";"Right";"Match"\r\n"x;y";p1;p2;1\r\n\r\n;p3;p4;0\r\n', ()),
        (b"a,b,answer,chosen\r\np1,p2,same,FALSE\r\np3,p4,different,FALSE\r\n", ()),
        (b"left\tright\tverdict\np1\tp2\tja\np3\tp4\tnein\n", ("ja", "nein")),
    ],
)
@pytest.mark.filterwarnings("ignore:.*not sure")
def test_an_earlier_file_keeps_its_columns_and_its_answers(tables, earlier, words):
    path = Path("earlier.csv")
    path.write_bytes(earlier)
    file = reopen(path, words)
    add(file, ("p5", "p6"), "different", chosen=True)
    add(file, ("p7", "p8"), "not sure", chosen=True)
    add(file, ("p9", "p0"), "same", chosen=False)

    answers = read_answers(path, words)
    assert answers.pairs.tolist() == [[1, 2], [3, 4], [5, 6], [9, 0]]
    assert answers.alike.tolist() == [True, False, False, True]
    assert answers.chosen.tolist() == [False, False, True, False]
    assert (b"x;y" in path.read_bytes()) == (b"x;y" in earlier)


@pytest.mark.parametrize(
    "earlier", [b"p1,p2,yes\np3,p4,no\n", "é,b,answer\np1,p2,yes\np3,p4,no\n".encode("utf-16")]
)
def test_a_file_that_cannot_take_answers_is_left_alone(tables, earlier):
    path = Path("earlier.csv")
    path.write_bytes(earlier)
    with pytest.raises(InputError, match=r"more\.csv"):
        reopen(path)
    assert path.read_bytes() == earlier


def test_awkward_ids_stay_text_and_come_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("points.csv").write_text('id,x\n=1+1,1\n"a,""b""\nc",2\n007,3\n7,4\n')
    file = PairsFile(Path("pairs.csv"), PairsLayout())
    add(file, ("=1+1", 'a,"b"\nc'), "same", chosen=False)
    add(file, ("007", "7"), "different", chosen=False)
    assert lines_of(file.path)[0]["a"] == "'=1+1"
    assert read_answers(file.path).pairs.tolist() == [[0, 1], [2, 3]]


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "pairs.csv").symlink_to(tmp_path / "kept.csv")
    add(PairsFile(tmp_path / "pairs.csv", PairsLayout()), ("1", "2"), "same", chosen=True)
    assert len(lines_of(tmp_path / "kept.csv")) == 1


def test_one_program_at_a_time_writes_a_file(tmp_path):
    path = tmp_path / "pairs.csv"
    with sole_writer(path), pytest.raises(InputError, match="Another"), sole_writer(path):
        pass
    with sole_writer(path):
        pass
    assert list(tmp_path.iterdir()) == []
