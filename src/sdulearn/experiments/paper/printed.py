"""What the paper prints: its accuracies, its times, and its names for things."""

import math

from sdulearn.models.spaces import Setting

# Tables 3 to 6, as percentages: clean, FGSM, PGD and C&W.
PRINTED: dict[str, dict[str, tuple[float, float, float, float]]] = {
    "mnist": {
        "su-sl": (93.94, 50.7, 48.65, 43.31),
        "sdu-dh": (83.45, 63.4, 59.4, 52.1),
        "nsu": (79.08, 69.2, 70, 53.8),
        "sgd-sdu": (94.73, 91.88, 72.44, 65.13),
        "qsg-atsdu": (94.07, 93.27, 75.37, 69.81),
        "at-sdu-all": (92.84, 94.01, 77.12, 69.88),
        "at-sdu-s": (95.18, 86.4, 70.69, 64.62),
        "at-sdu-d": (97.08, 93.93, 76.02, 68.86),
        "at-sdu-u": (92.98, 89.47, 70.03, 63.96),
    },
    "cifar10": {
        "su-sl": (72.64, 59.37, 54.77, 51.17),
        "sdu-dh": (70.34, 56.21, 52.38, 47.81),
        "nsu": (71.14, 58.36, 56.2, 55.01),
        "sgd-sdu": (72.5, 68.2, 67.9, 70.24),
        "qsg-atsdu": (70.68, 69.95, 69.51, 70.38),
    },
    "a9a": {
        "su-sl": (83.09, 61.62, 60, 53.36),
        "sdu-dh": (71.23, 52.03, 51.19, 49.87),
        "nsu": (72.2, 64.07, 56.9, 56.78),
        "sgd-sdu": (75, 74.02, 72.55, 63.66),
        "qsg-atsdu": (78.45, 77.33, 77.19, 69.99),
    },
    "acoustic": {
        "su-sl": (72.07, 59.58, 58.25, 48.31),
        "nsu": (70.24, 65.6, 61.07, 55.1),
        "sgd-sdu": (71.8, 67.87, 65.93, 63.79),
        "qsg-atsdu": (73.35, 71.08, 70.72, 69.97),
    },
    "combined": {
        "su-sl": (77.31, 66.03, 63.05, 58.48),
        "nsu": (76, 67.1, 64.27, 59.06),
        "sgd-sdu": (76.07, 75.93, 75.34, 74.29),
        "qsg-atsdu": (80.59, 78.36, 76.78, 74.52),
        "at-sdu-all": (77.02, 78.72, 76.93, 74.76),
        "at-sdu-s": (79.21, 71.94, 75.19, 71.95),
        "at-sdu-d": (81.4, 75.38, 76.57, 73.63),
        "at-sdu-u": (78.81, 70.03, 74.84, 70.48),
    },
    "covertype": {"qsg-atsdu": (73.68, 71.02, 70.6, 67.86)},
}

# The training times of Table 6.
PRINTED_SECONDS = {
    "mnist": {
        "at-sdu-all": 6580,
        "at-sdu-s": 2535,
        "at-sdu-d": 2738,
        "at-sdu-u": 2441,
        "qsg-atsdu": 413,
    },
    "combined": {
        "at-sdu-all": 26442,
        "at-sdu-s": 11714,
        "at-sdu-d": 11840,
        "at-sdu-u": 11696,
        "qsg-atsdu": 664,
    },
}

PROTOCOL = {"clean": "clean", "fgsm": "FGSM", "pgd10": "PGD", "cw": "C&W"}
"""Our metric for each printed column."""

ATTACKS = ("fgsm", "pgd10", "cw")
"""The paper's three attacks, by our metrics' names."""

BASELINES = ("su-sl", "sdu-dh", "nsu")
"""The earlier methods that the paper compares its own with."""

ADVERSARIAL = ("at-sdu-all", "at-sdu-s", "at-sdu-d", "at-sdu-u")
"""The variants of adversarial training in Table 6."""

QSG = "qsg-atsdu"
"""The paper's own method."""

PLAIN = "qsg-plain"
TUNED_MARGIN = "qsg-margin"
EXACT = "exact-atsdu"

SYMBOLS = {"epsilon": "ε", "gamma": "σ", "alpha": "λ", "du_weight": "γ", "ratio": "n_SD : n_U"}
"""The paper's symbol for each thing that it ablates."""

_TITLES = {
    "mnist": "MNIST",
    "cifar10": "CIFAR-10",
    "covertype": "Covertype",
    "acoustic": "Acoustic",
    "combined": "Combined",
    "su-sl": "SU-SL",
    "sdu-dh": "SDU-DH",
    "nsu": "nSU",
    "sgd-sdu": "SGD-SDU",
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def title(name: str) -> str:
    """A data set's or a baseline's name as the paper writes it."""
    return _TITLES.get(name, name)


def value_label(value: Setting) -> str:
    """An ablation's value. The paper's grid is of powers of two, which make long decimals."""
    if not isinstance(value, float):
        return str(value)
    if value > 0 and value != 1 and math.log2(value).is_integer():
        return "2" + f"{math.log2(value):.0f}".translate(_SUPERSCRIPTS)
    return f"{value:g}"


def printed_accuracies(dataset: str, method: str) -> dict[str, float] | None:
    """The paper's percentages under our metrics' names, or None if it has no such row."""
    row = PRINTED.get(dataset, {}).get(method)
    if row is None:
        return None
    return dict(zip(PROTOCOL, row, strict=True))
