"""Time and memory of one QSG-ATSDU fit on 300,000 rows of Covertype."""

import argparse
from pathlib import Path
from statistics import median

import numpy as np
import torch

from sdulearn import QSGClassifier
from sdulearn.datasets.catalog import SOURCES, load_source, two_classes
from sdulearn.datasets.sampling import draw_supervision, split_rows
from sdulearn.evaluation.robustness import clean_metrics
from sdulearn.workflow.tracking.meter import Meter, hardware


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    data = load_source(SOURCES["covertype"], Path("data/downloads"))
    X, y = two_classes(data, [2], [1, 3, 4, 5, 6, 7])
    split = split_rows(
        X, y, prior=0.7, test_share=0.2, most_test_rows=10_000, scaling="feature", rng=rng
    )
    supervision = draw_supervision(
        split.y_train, n_pairs=100_000, n_unlabeled=100_000, prior=0.7, wrong_answers=0, rng=rng
    )
    model = QSGClassifier(
        epsilon=0.3, prior=0.7, n_steps=100, n_components=32, random_state=0, device=options.device
    )

    on = hardware(options.device)
    before = Meter(on).stop()["peak_mib"]
    runs = []
    for _ in range(options.repeats + 1):
        meter = Meter(on)
        model.fit(split.X_train, **supervision.sets)
        runs.append(meter.stop())
    print(f"{on.name}, {torch.get_num_threads()} threads, {len(supervision.rows):,} rows")
    print(f"memory before the first fit: {before:.0f} MiB. Medians after one warm-up:")
    for name in runs[0]:
        print(f"  {name}: {median(run[name] for run in runs[1:]):.2f}")
    for name, value in clean_metrics(model.predict(split.X_test), split.y_test).items():
        print(f"  {name}: {value:.3f}")


if __name__ == "__main__":
    main()
