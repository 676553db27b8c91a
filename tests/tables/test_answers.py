from pathlib import Path

import pytest

from sdulearn.cli.options import as_flag
from sdulearn.core.errors import DataWarning, InputError, settings_worded
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import load_task, read_answers, read_points

POINTS = "id,x\n007,1\n7,2\n=A1,3\nAnn,4\n"


def read(pairs, points=POINTS, first_row=None, columns=(), **options):
    Path("points.csv").write_text(points)
    Path("pairs.csv").write_text(pairs)
    spec = TableSpec(first_row=first_row, pair_columns=columns, **options)
    answers = load_task(Path("points.csv"), [Path("pairs.csv")], spec).answers
    return {kind: rows.tolist() for kind, rows in answers.sets.items()}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with settings_worded(as_flag):
        yield


EXPECTED = {"similar": [[0, 1]], "dissimilar": [[2, 3]]}


def test_an_index_that_pandas_saved_twice_is_passed_over():
    assert read(",Unnamed: 0,a,b,same\n0,0,007,7,yes\n1,1,=A1,Ann,no\n") == EXPECTED


def test_a_labels_file_may_have_notes_and_one_with_no_label_is_pointed_out():
    def labels_in(content):
        Path("labels.csv").write_text(content)
        files = Path("points.csv"), [Path("pairs.csv")]
        return load_task(*files, TableSpec(), labels=Path("labels.csv")).labels

    read("007,7,yes\n=A1,Ann,no\n")
    assert labels_in("id,label,notes\nAnn,cat,unsure\n7,dog,\n").tolist()[1::2] == ["dog", "cat"]
    with pytest.raises(InputError, match="only ids and notes"):
        labels_in("id,notes\nAnn,unsure\n7,call back\n")
    with pytest.warns(DataWarning, match="holds no label"):
        assert labels_in("id,label\nAnn,\n7,\n") is None


@pytest.mark.parametrize("header", ["", "a,b,similar\n"])
@pytest.mark.parametrize(
    "words",
    [
        "1 0",
        "1 -1",
        "1.0 0.0",
        "TRUE false",
        "yes No",
        "same different",
        "similar dissimilar",
        "match distinct",
        "must-link cannot-link",
        "Duplicate non-duplicate",
    ],
)
def test_every_spelling_of_the_answers_gives_the_same_pairs(header, words):
    assert read(header + "007,7,{}\n=A1,Ann,{}\n".format(*words.split())) == EXPECTED


@pytest.mark.parametrize(
    "pairs",
    [
        "answer;a;b\nyes;007;7\nno;'=A1;ANN\n",
        "a,b,note,answer\n007,7,sure,yes\n=A1,Ann,hmm,no\n",
        ",a,b,answer\n0,007,7,yes\n1,=A1,Ann,no\n",
        "left,right,0\n007,7,1\n=A1,Ann,0\n",
        ",,0\n007,7,1\n=A1,Ann,0\n",
        "annotator,choice,a,b\n1,Duplicate,007,7\n1,Not duplicate,=A1,Ann\n",
        "a,b,label,worker\n007,7,1,Al\n=A1,Ann,0,Bo\n",
        "a,b,answer,chosen\n007,7,yes,\n=A1,Ann,no,false\n",
        "chosen,rejected,same\n007,7,yes\n=A1,Ann,no\n",
        "a,b,verdict,note\n007,7,yes,maybe\n=A1,Ann,no,skip\n",
        "a,b,same,status\n007,7,yes,duplicate\n=A1,Ann,no,duplicate\n",
    ],
)
def test_other_layouts_give_the_same_pairs(pairs):
    assert read(pairs) == EXPECTED


def test_a_header_may_be_made_of_ids_and_an_answer():
    assert read("a,b,similar\na,b,1\nc,d,0\n", "id,x\na,1\nb,2\nc,3\nd,4\n") == EXPECTED


def test_row_numbers_are_never_shifted_silently():
    points = "x,y\n1.5,5\n2,6\n3,7\n4,9\n"
    assert read("0,1,1\n2,3,0\n", points) == read("1,2,1\n3,4,0\n", points, 1) == EXPECTED
    with pytest.raises(InputError, match=r"line 2: '4' is not a row number.*--first-row 1"):
        read("1,2,1\n3,4,0\n", points)
    with pytest.warns(DataWarning, match="no pair holds row 0"):
        assert read("1,2,1\n3,1,0\n", points)["similar"] == [[1, 2]]


def test_unanswered_pairs_are_counted_and_columns_can_be_named():
    with pytest.warns(DataWarning, match="1 pair.* no answer"):
        assert read("a,b,c\n007,7,yes\n7,Ann,\n=A1,Ann,no\n") == EXPECTED
    two = "a,b,first,second\n007,7,no,yes\n=A1,Ann,no,no\n"
    assert read(two, columns=["a", "b", "second"]) == EXPECTED
    with pytest.raises(InputError, match="--pair-columns"):
        read(two)


@pytest.mark.parametrize(
    ("pairs", "points", "message"),
    [
        ("a,b,c\n007,7,yes\n\n07,7,no\n", POINTS, "line 4: '07' is not an id"),
        ("Bob,7,yes\n007,7,no\n", POINTS, "line 1: 'Bob' is not an id"),
        ("007,7,yes\n", POINTS + "7,5\n", "line 6.*'7'.*line 3"),
        ("007,7,yes\n", POINTS + ",5\n", "line 6 has no id"),
        ("a,b,c\n007,7,yes\n7,Ann,blue\n", POINTS, "line 3: 'blue' is not an answer.*--answers"),
        ("a,b,vote,annotator\n007,7,twin,1\n7,Ann,other,1\n", POINTS, "twin. is not an answer"),
        ("a,b,seconds,annotator\n007,7,2.5,1\n7,Ann,2.5,1\n", POINTS, "2.5. is not an answer"),
        ("a,b,c,chosen\n7,Ann,no,1\n007,7,yes,ye\n", POINTS, "line 3: 'ye'.*'chosen'"),
        ("a,b,c\n7,7,yes\n", POINTS, "names one row twice"),
        ("0,1,yes\n2,3,no\n", "rank,x\n2,5\n0,5\n3,6\n1,6\n", "--first-row 0 or --id-column rank"),
        (
            "0,1,yes\n",
            "user_id\n1\n0\n" + "".join(f"{n}\n" for n in range(1, 20)),
            "repeats the id",
        ),
        ("a,b,c\n007,7,0\n7,Ann,-1\n", POINTS, "both 0 and -1"),
        ("a,b,different\n007,7,yes\n", POINTS, "yes and 1 mean alike"),
        ("a,b\n007,7\n", POINTS, "one of answers.*--pairs-are similar"),
        ("a,b,c\n", POINTS, "no pair"),
        ("a,b,c\n0,1.5,1\n", "x\n1\n2\n", "line 2: '1.5'.*row number"),
        ("a,b,c\n0,-1,yes\n", "x\n1\n2\n", "line 2: '-1'.*row number"),
    ],
)
def test_a_fault_is_named_with_its_line(pairs, points, message):
    with pytest.raises(InputError, match=message):
        read(pairs, points)


@pytest.mark.parametrize("words", [("twin", "other"), ("0", "1"), ("+", "-"), ("no", "yes")])
def test_the_words_for_the_answers_can_be_named(words):
    pairs = "a,b,different,worker\n007,7,{},Al\n=A1,Ann,{},Bo\n".format(*words)
    assert read(pairs, answers=words) == EXPECTED


def test_unsure_answers_and_unknown_rows_are_skipped_and_counted():
    pairs = "a,b,c\n007,7,yes\n7,007,Not sure\n=A1,Ann,no\n=A1,Ann,don't know\n"
    with pytest.warns(DataWarning, match="2 answer.* not sure"):
        assert read(pairs) == EXPECTED
    pairs = "a,b,c\n007,7,yes\n7,Bob,no\n=A1,Ann,no\n"
    with pytest.raises(InputError, match="--skip-unknown-ids"):
        read(pairs)
    with pytest.warns(DataWarning, match="1 pair.* unknown row, such as 'Bob'"):
        assert read(pairs, skip_unknown_ids=True) == EXPECTED


@pytest.mark.parametrize("header", ["", "a,b\n"])
def test_pairs_with_no_answers_take_the_given_one(header):
    assert read(header + "007,7\n", pairs_are="similar") == {"similar": [[0, 1]], "dissimilar": []}


def test_every_vote_is_kept_and_chosen_pairs_are_marked():
    pairs = "a,b,answer,chosen\n007,7,yes,\n007,7,yes,0\n7,007,no,\n=A1,Ann,no,True\n"
    assert read(pairs) == {
        "similar": [[0, 1], [0, 1]],
        "dissimilar": [[1, 0], [2, 3]],
        "chosen": [[2, 3]],
    }


def test_what_another_column_could_mean_is_pointed_out():
    with pytest.warns(DataWarning, match="'v'.*not.*'worker'"):
        assert read("a,b,v,worker\n007,7,1,Al\n=A1,Ann,0,Bo\n") == EXPECTED
    with pytest.warns(DataWarning, match="'chosen'.*at random"):
        assert read("a,b,answer,chosen\n007,7,yes,left\n=A1,Ann,no,right\n") == EXPECTED


@pytest.mark.parametrize(
    "pairs",
    ["a,b,chosen\n007,7,yes\n=A1,Ann,no\n", "a,b,Chosen,note\n007,7,1,seen\n=A1,Ann,0,seen\n"],
)
def test_chosen_holds_the_answers_if_no_other_column_can(pairs):
    with pytest.warns(DataWarning, match="taken for the answers"):
        assert read(pairs) == EXPECTED


def test_chosen_marks_pairs_that_need_no_answers():
    sets = read("a,b,chosen\n007,7,yes\n=A1,Ann,no\n", pairs_are="similar")
    assert sets == {"similar": [[0, 1], [2, 3]], "dissimilar": [], "chosen": [[0, 1]]}


def test_answers_of_one_kind_are_found_beside_other_words():
    sets = read("a,b,same,worker\n007,7,yes,Al\n=A1,Ann,yes,Bo\n")
    assert sets == {"similar": [[0, 1], [2, 3]], "dissimilar": []}


def test_row_numbers_may_be_written_as_floats():
    pairs = "0.000e+00 1.000e+00 1.000e+00\n2.000e+00 3.000e+00 0.000e+00\n"
    assert read(pairs, "x\n.1\n.2\n.3\n.4\n") == EXPECTED


def test_pairs_are_matched_by_the_one_column_that_holds_their_values():
    assert read("d,c,yes\nb,a,no\n", "x,name\n1,d\n2,c\n3,b\n4,a\n") == EXPECTED
    assert read("40,30,yes\n20,10,no\n", "x,number\n1,40\n2,30\n3,20\n4,10\n") == EXPECTED


def test_a_column_that_counts_the_pairs_is_not_taken_for_row_numbers():
    pairs = "task,left,right,same\n2,d,c,yes\n3,b,a,no\n"
    assert read(pairs, "x,name\n.1,d\n.2,c\n.3,b\n.4,a\n") == EXPECTED


@pytest.mark.parametrize("name", ["unique_id", ""])
def test_ids_that_could_be_row_numbers_are_taken_with_a_warning(name):
    points = f"{name},x\n2,.1\n0,.2\n3,.3\n1,.4\n"
    with pytest.warns(DataWarning, match="but may be row numbers"):
        assert read("2,0,yes\n3,1,no\n", points) == EXPECTED
    assert read("0,1,yes\n2,3,no\n", points, first_row=0) == EXPECTED


def test_ids_that_lack_one_of_the_values_are_not_passed_over_in_silence():
    points = "user_id\n" + "".join(f"{number}\n" for number in range(20, 0, -1))
    pairs = "".join(f"{number},{number + 1},yes\n" for number in range(15))
    with pytest.warns(DataWarning, match="from 0.*'user_id'"):
        read(pairs, points)


@pytest.mark.parametrize(
    ("pairs", "complaint"),
    [
        ("a,b,chosen,verdict\n007,7,true,twin\n=A1,Ann,false,other\n", "'twin' is not an answer"),
        ("a,b,chosen,same\n007,7,true,\n=A1,Ann,false,\n", "'same' is empty"),
        ("a,b,answer,annotator\n007,7,,1\n=A1,Ann,,1\n", "'answer' is empty"),
        ("a,b,answer,reviewed\n007,7,,yes\n=A1,Ann,,no\n", "'answer' is empty"),
    ],
)
def test_no_other_column_passes_for_answers_that_are_not_there(pairs, complaint):
    with pytest.raises(InputError, match=complaint):
        read(pairs)


def test_row_numbers_may_have_an_exponent():
    pairs = "0E+00,1E+00,1\n2.0e+00,3E+00,0\n"
    assert read(pairs, points="x\n0.1\n0.2\n0.3\n0.4\n") == EXPECTED


def test_many_unsure_answers_are_said_to_flatter_the_estimate():
    with pytest.warns(DataWarning) as caught:
        sets = read("007,7,yes\n=A1,Ann,no\n7,Ann,not sure\n")
    assert sets == EXPECTED | {"chosen": [[0, 1], [2, 3]]}
    assert "33%" in str(caught[-1].message)


def test_flags_under_a_negated_header_are_asked_about():
    with pytest.raises(InputError, match="stand under 'not_same'"):
        read("a,b,not_same\n007,7,0\n=A1,Ann,1\n")


PAGE = "a,b,answer,chosen\n"


def read_files(*texts, points=POINTS, columns=(), may_be_empty=False, **options):
    Path("points.csv").write_text(points)
    paths = [Path(f"pairs{number}.csv") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    spec = TableSpec(pair_columns=columns, **options)
    return read_answers(
        paths, read_points(Path("points.csv"), spec), spec, may_be_empty=may_be_empty
    )


@pytest.mark.parametrize(
    ("other", "options"),
    [
        ("=A1;Ann;0\n", {}),
        ("l,r,v\n=A1,Ann,other\n", {"answers": ["twin", "other"]}),
        ("l,r,v\n=A1,Ann,true\n", {"answers": ["false", "true"]}),
        ("a,b,v,w\n=A1,Ann,yes,no\n", {"columns": ["a", "b", "w"]}),
        ("a,b\n=A1,Ann\n", {"pairs_are": "dissimilar"}),
        ("a,b,c\n=A1,Ann,7\n", {"pairs_are": "dissimilar", "columns": ["a", "b"]}),
    ],
)
def test_an_option_holds_for_the_files_that_it_fits(other, options):
    answers = read_files(PAGE + "007,7,same,true\n", other, **options)
    assert {kind: rows.tolist() for kind, rows in answers.sets.items()} == EXPECTED | {
        "chosen": [[0, 1]]
    }


def test_an_option_that_fits_no_file_is_an_error():
    texts = PAGE + "007,7,same,true\n", "=A1,Ann,no\n"
    with pytest.raises(InputError, match="has no column 'x'"):
        read_files(*texts, columns=["x", "b", "answer"])
    with pytest.raises(InputError, match="'same' is not an answer"):
        read_files(*texts, answers=["twin", "other"])


def test_votes_in_several_files_all_count_and_a_copy_is_pointed_out():
    with pytest.warns(DataWarning, match="pairs0.csv and pairs2.csv hold the very same"):
        answers = read_files("007,7,yes\n", "7,007,no\n", "007,7,yes\n")
    assert answers.alike.tolist() == [True, False, True]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("words", [["same"], ["different"], ["same"] * 2, ["same", "different"]])
@pytest.mark.parametrize("mark", ["true", "false"])
@pytest.mark.parametrize("ids", [["1", "0"], ["a", "b"], ["yes", "no"], None])
def test_the_file_of_the_page_needs_no_option(words, mark, ids):
    points = "x\n.1\n.2\n.3\n" if ids is None else "id,x\nz,.1\n{},.2\n{},.3\n".format(*ids)
    first, second = ids or [1, 2]
    lines = "".join(f"{first},{second},{word},{mark}\n" for word in words)
    answers = read_files(PAGE + lines, points=points)
    assert answers.pairs.tolist() == [[1, 2]] * len(words)
    assert answers.alike.tolist() == [word == "same" for word in words]
    assert answers.chosen.tolist() == [mark == "true"] * len(words)


@pytest.mark.filterwarnings("ignore:.*may be")
@pytest.mark.parametrize(
    "points", ["rank,x\n2,.1\n0,.2\n1,.3\n", "x,user_id\n.1,2\n.2,0\n.3,1\n", "x\n1\n2\n3\n"]
)
def test_new_pairs_name_rows_as_they_will_be_read(points):
    names = read_files(points=points, may_be_empty=True).finder.ids or [0, 1]
    answers = read_files(f"{PAGE}{names[0]},{names[1]},same,true\n", points=points)
    assert answers.pairs.tolist() == [[0, 1]]


@pytest.mark.filterwarnings("ignore:.*were skipped")
def test_pairs_with_no_answer_are_known_although_there_is_none_yet():
    texts = PAGE, PAGE + "007,7,not sure,false\nBob,7,,true\n", "l,r,same,by\n=A1,Ann,,Al\n"
    answers = read_files(*texts, may_be_empty=True)
    assert answers.pairs.shape == (0, 2)
    _, page, other = answers.tables
    assert page.unsure.tolist() == [[0, 1]]
    assert page.blank.tolist() + other.blank.tolist() == [[2, 3]]
    with pytest.raises(InputError, match="no answered pair"):
        read_files(*texts)


@pytest.mark.filterwarnings("ignore:.*were skipped")
@pytest.mark.parametrize("line", ["7,Ann,not sure,true", "7,Ann,,false"])
def test_blanks_and_unsure_chosen_pairs_leave_the_random_ones_random(line):
    assert read(f"{PAGE}007,7,same,false\n=A1,Ann,different,false\n{line}\n") == EXPECTED
