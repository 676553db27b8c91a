"""`sdulearn example`: files and pictures, made from the data sets that scikit-learn bundles."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from typer import echo

from sdulearn.cli.options import Example
from sdulearn.core.errors import InputError, importing_extra
from sdulearn.tables.io.writing import write_table

# About three quarters of the 569 cases. The rest are the new ones, to predict and evaluate on.
_N_TRAINING_ROWS = 420
# No row is in two pairs, so this leaves 60 of them unlabeled.
_N_TRAINING_PAIRS = 180

# Few enough to encode in about half a minute.
_N_PICTURES = 250
# The digits have 8 pixels a side, and 16 for the darkest ink.
_SIZE = (128, 128)
_MAX_INK = 16


def example(options: Example) -> None:
    folder = options.folder
    paths = [_write_pictures(folder)] if options.pictures else write_example(folder)
    echo(f"Wrote {', '.join(map(str, paths))}.")


def write_example(folder: Path) -> list[Path]:
    """Write points and pairs to fit on, and new ones with labels, and return their paths."""
    source = load_breast_cancer(as_frame=True)
    cases = source.data.assign(diagnosis=source.target_names[source.target])
    cases = cases.iloc[np.random.default_rng(0).permutation(len(cases))]
    cases.insert(0, "id", [f"case-{number:03}" for number in range(1, len(cases) + 1)])
    training = cases[:_N_TRAINING_ROWS]
    new = cases[_N_TRAINING_ROWS:]

    files = {
        folder / "points.csv": training.drop(columns="diagnosis"),
        folder / "pairs.csv": _answered_pairs(training, _N_TRAINING_PAIRS),
        folder / "new.csv": new,
        folder / "new-pairs.csv": _answered_pairs(new, len(new) // 2),
    }
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists, and would be replaced. Choose another folder.")
    for path, frame in files.items():
        write_table(path, [frame])
    return list(files)


def _answered_pairs(cases: pd.DataFrame, n_pairs: int) -> pd.DataFrame:
    """Pair the first case with the second, and so on. Their diagnoses give the answers."""
    ids = cases["id"].to_numpy()[: 2 * n_pairs].reshape(n_pairs, 2)
    diagnoses = cases["diagnosis"].to_numpy()[: 2 * n_pairs].reshape(n_pairs, 2)
    answers = np.where(diagnoses[:, 0] == diagnoses[:, 1], "same", "different")
    return pd.DataFrame({"first": ids[:, 0], "second": ids[:, 1], "answer": answers})


def _write_pictures(folder: Path) -> Path:
    """Write a new folder of pictures into `folder`, and return it. No name tells a digit."""
    with importing_extra():
        from PIL import Image

    target = folder / "digits"
    if target.exists():
        raise InputError(f"{target} exists. Choose another folder.")
    target.mkdir(parents=True)
    inks = np.random.default_rng(0).permutation(load_digits().images)
    for number, ink in enumerate(inks[:_N_PICTURES], start=1):
        greys = np.round(255 * (1 - ink / _MAX_INK)).astype(np.uint8)
        picture = Image.fromarray(greys).resize(_SIZE, Image.Resampling.BICUBIC)
        picture.save(target / f"{number:03}.png")
    return target
