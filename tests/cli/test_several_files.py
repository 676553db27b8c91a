"""`--pairs` given several times."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

import sdulearn

FIT = "fit points.csv --pairs ann.csv --pairs bob.xlsx -o model.sdu --classes 2"


def split(pairs):
    """Write the first 50 pairs as they are, and the rest in another format, layout and words."""
    pairs[:50].to_csv("ann.csv", index=False)
    rest = pairs[50:]
    verdicts = rest.alike.replace({"yes": "match", "no": "distinct"})
    bob = pd.DataFrame({"verdict": verdicts, "left": rest.a, "right": rest.b})
    bob.to_excel("bob.xlsx", index=False)


def test_two_files_give_the_model_and_the_figures_of_one(tables, command):
    split(tables.pairs)
    summary = command(FIT)
    command("fit points.csv --pairs pairs.csv -o whole.sdu --classes 2")
    scores = [
        sdulearn.load(name).decision_function(tables.points) for name in ("model.sdu", "whole.sdu")
    ]
    np.testing.assert_array_equal(*scores)
    n_similar = (tables.pairs.alike[50:] == "yes").sum()
    taken = rf"bob.xlsx: {n_similar} similar, {30 - n_similar} .*left and right.*verdict.* match "
    assert re.search(taken, summary)

    tables.write_fresh_pairs()
    command("fit points.csv --pairs fresh.csv -o model.sdu --classes 2")
    whole = command("evaluate model.sdu points.csv --pairs pairs.csv")
    parts = command("evaluate model.sdu points.csv --pairs ann.csv --pairs bob.xlsx")
    assert parts == whole.replace("pairs.csv", "ann.csv and bob.xlsx")


def test_the_review_names_the_file_and_the_line(tables, command):
    pairs = tables.pairs
    for position in (3, 60):
        pairs.loc[position, "alike"] = {"yes": "no", "no": "yes"}[pairs.alike[position]]
    split(pairs)
    command(f"{FIT} --review review.csv")
    review = pd.read_csv("review.csv", index_col="first")
    assert review.loc["p6", ["file", "line"]].tolist() == ["ann.csv", 5]
    assert review.loc["p120", ["file", "line"]].tolist() == ["bob.xlsx", 12]


def test_faults_name_their_file(tables, command):
    tables.pairs.loc[60, "b"] = "nobody"
    split(tables.pairs)
    assert "bob.xlsx, row 12: 'nobody'" in command(FIT, fails=True)
    assert "given twice" in command(f"{FIT} --pairs ann.csv", fails=True)
    Path("link.csv").symlink_to("ann.csv")
    assert "same file" in command(f"{FIT} --pairs link.csv", fails=True)
    assert "would replace bob.xlsx" in command(f"{FIT} --review bob.xlsx", fails=True)


def test_a_file_that_counts_rows_in_another_way_is_refused(tables, command):
    tables.points.drop(columns="id").to_csv("points.csv", index=False)
    rng = np.random.default_rng(0)
    for name, first_row, n_pairs in [("ann.csv", 0, 300), ("bob.csv", 1, 150)]:
        rows = rng.integers(199, size=(n_pairs, 2))
        alike = tables.truth[rows[:, 0]] == tables.truth[rows[:, 1]]
        pd.DataFrame(rows + first_row, columns=["x", "y2"]).assign(same=alike).to_csv(
            name, index=False
        )
    error = command("fit points.csv --pairs ann.csv --pairs bob.csv -o model.sdu", fails=True)
    assert re.search("error: bob.csv .*another way", error)
