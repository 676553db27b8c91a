import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from problems import gaussians
from sdulearn import cli


def figure(title, text):
    """The share that a command printed in percent after `title`."""
    return float(re.search(rf"{title} +([\d.]+)%", text)[1]) / 100


@dataclass
class Tables:
    points: pd.DataFrame
    pairs: pd.DataFrame
    truth: np.ndarray

    def write_fresh_pairs(self, ids=None):
        """fresh.csv, of pairs that pairs.csv lacks."""
        rows = np.arange(200).reshape(2, -1)
        first, second = np.asarray(self.points.id if ids is None else ids)[rows]
        fresh = {"a": first, "b": second, "alike": np.equal(*self.truth[rows])}
        pd.DataFrame(fresh).to_csv("fresh.csv", index=False)


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """points.csv and pairs.csv in the working directory: two numbers and a category."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X, y = gaussians(200, rng, width=2, gap=5)
    points = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(200)],
            "size": (1000 * X[:, 0]).round(2),
            "weight": X[:, 1].round(4),
            "café": rng.choice(["crème", "noir", "au lait"], 200),
        }
    )
    first, second = np.arange(160).reshape(-1, 2).T
    answers = np.where(y[first] == y[second], "yes", "no")
    pairs = pd.DataFrame(
        {"a": points.id[first].array, "b": points.id[second].array, "alike": answers}
    )
    points.to_csv("points.csv", index=False)
    pairs.to_csv("pairs.csv", index=False)
    return Tables(points, pairs, y)


@pytest.fixture
def command(capsys):
    """Run the command line in this process, and return what it printed, with its warnings."""

    def run(line, fails=False):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            status = cli.run(line.split())
        out, err = capsys.readouterr()
        assert bool(status) == fails, out + err
        if fails:
            assert err.splitlines()[-1].startswith("error: ")
            assert "SDULEARN_DEBUG" not in err
        return " ".join((out + err).split() + [str(one.message) for one in caught])

    return run
