"""How often PairClassifier's 95% interval holds the accuracy that the model has on new rows."""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdulearn import PairClassifier


@dataclass(frozen=True)
class Case:
    """Two Gaussians whose means differ along the first feature."""

    n_pairs: int = 200
    width: int = 5
    gap: float = 3.0
    wrong: float = 0.0
    equal_counts: bool = False

    def rows(
        self, count: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        y, X = rng.random(count) < 0.7, rng.standard_normal((count, self.width))
        X[:, 0] += self.gap * y
        return X, y

    def trial(self, seed: int) -> tuple[float, float, float, float]:
        """The true accuracy, its estimate, and the interval's ends."""
        rng, count = np.random.default_rng(seed), self.n_pairs
        X, y = self.rows(6 * count, rng)
        pairs = np.arange(len(X) if self.equal_counts else 2 * count).reshape(-1, 2)
        alike = np.equal(*y[pairs].T) ^ (rng.random(len(pairs)) < self.wrong)
        kept = count // 2 if self.equal_counts else None
        model = PairClassifier(random_state=seed)
        model.fit(X, similar=pairs[alike][:kept], dissimilar=pairs[~alike][:kept], unlabeled=[])
        accuracy = model.score(*self.rows(10_000, rng))
        # The estimate takes the naming of the classes for right.
        return max(accuracy, 1 - accuracy), model.accuracy_, *model.accuracy_interval_


CASES = {
    "200 random pairs": Case(),
    "50 pairs": Case(n_pairs=50),
    "equal counts": Case(equal_counts=True),
    "20% wrong answers": Case(wrong=0.2),
    "20 features, overlapping": Case(width=20, gap=2.0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=40)
    draws = parser.parse_args().draws
    warnings.simplefilter("ignore")
    print("| case | covered | mean width | true accuracy | estimate |\n|---|--:|--:|--:|--:|")
    for name, case in CASES.items():
        truth, estimate, low, high = np.array([case.trial(seed) for seed in range(draws)]).T
        covered = np.sum((low <= truth) & (truth <= high))
        means = (f"{100 * values.mean():.1f}" for values in (high - low, truth, estimate))
        print(f"| {name} | {covered} of {draws} | {' | '.join(means)} |", flush=True)


if __name__ == "__main__":
    main()
