import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdulearn.tables.io import cells


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(".,"))
def test_a_number_survives_either_decimal_mark(value, mark):
    text = repr(value).replace(".", mark)
    assert cells.parse_number(text, mark) == value
    assert cells.parse_numbers(pd.Series([text]), mark).values.tolist() == [value]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 234.5", 1234.5),
        ("−2", -2),
        ("$5", 5),
        ("12%", 0.12),
        ("(3)", -3),
        ("3-", -3),
        ("1,23", None),
        ("e5", None),
    ],
)
def test_numbers_as_spreadsheets_show_them(text, value):
    assert cells.parse_number(text, ".") == value


@pytest.mark.parametrize("spellings", [["ham", "Ham ", "ham."], ["1", "+1", "1.0", "1,0", 1.0]])
def test_the_spellings_of_a_label_have_one_key(spellings):
    assert set(map(cells.cell_key, spellings)) == {spellings[0]}
