"""The built-in methods. To add one, write its estimator and add a row here."""

from dataclasses import replace

from sdulearn.models.method import LabelAccess, Method
from sdulearn.models.spaces import Range, SearchSpace, Setting

_GAMMA = Range(low=1e-3, high=1.0, log=True)
_DU_WEIGHT = Range(low=0.0, high=1.0)
_SHARES_OF_PAIRS: list[Setting] = [0.15, 0.4, 1.0]

# The methods that descend the SDU risk in mini-batches. T = 100 steps is the paper's.
_DESCENT_SETTINGS: dict[str, Setting] = {"loss": "logistic", "n_steps": 100, "n_passes": 3}
_DESCENT_SEARCH: SearchSpace = {
    "gamma": _GAMMA,
    "alpha": Range(low=1e-6, high=0.01, log=True),
    "du_weight": _DU_WEIGHT,
}

PLAIN_STEPS: dict[str, Setting] = {
    "schedule": "constant",
    "precondition": False,
    "reuse_features": False,
}
"""The settings under which `QSGClassifier` takes the steps of the paper's Algorithm 1."""

_QSG = Method(
    estimator="sdulearn.QSGClassifier",
    description="QSG-ATSDU, the paper's method: the robust SDU risk on random Fourier features",
    settings=_DESCENT_SETTINGS | {"n_components": 32},
    search=_DESCENT_SEARCH,
    robust=True,
)


def _pointwise_risk(description: str, **fixed: Setting) -> Method:
    return Method(
        estimator="sdulearn.SDUClassifier",
        description=description,
        fixed=fixed,
        search={"gamma": _GAMMA, "alpha": Range(low=1e-5, high=0.1, log=True)},
        cheaper={"n_components": 200},
    )


def _adversarial_training(perturb: str) -> Method:
    return Method(
        estimator="sdulearn.AdversarialSDUClassifier",
        description=f"AT-SDU: the SDU risk, with PGD on {perturb} rows inside every step",
        fixed={"perturb": perturb},
        settings=_DESCENT_SETTINGS | {"attack_steps": 10},
        search=_DESCENT_SEARCH,
        cheaper={"attack_steps": 1},
        robust=True,
    )


_DOUBLE_HINGE = _pointwise_risk("SDU-DH: the SDU risk with the double hinge", loss="double-hinge")

METHODS = {
    "pair": Method(
        estimator="sdulearn.PairClassifier",
        description="a kernel classifier fitted by the likelihood of the answers; it tunes itself",
        ablate={"pairs": _SHARES_OF_PAIRS},
    ),
    "pair-robust": Method(
        estimator="sdulearn.PairClassifier",
        description="the same likelihood, then retrained to be certified at the attacks' budget",
        robust=True,
    ),
    "qsg-atsdu": replace(
        _QSG,
        ablate={
            "pairs": _SHARES_OF_PAIRS,
            "ratio": ["1:5", "1:2", "1:1", "2:1", "5:1"],
            "epsilon": [0.0, 0.3, 0.6, 1.0],
            "gamma": [0.001, 0.01, 0.1, 1.0],
            "alpha": [0.0001, 0.001, 0.01, 0.1],
            "du_weight": [0.1, 0.5, 1.0],
        },
    ),
    "supervised": Method(
        estimator="sdulearn.models.references.SupervisedReference",
        description="a ceiling: the model of pair, given the true labels of the paired rows",
        ablate={"pairs": _SHARES_OF_PAIRS},
        labels=LabelAccess.PAIRED_LABELS,
        reference=True,
    ),
    "constant": Method(
        estimator="sdulearn.models.references.ConstantReference",
        description="a floor: it always answers the largest class",
        reference=True,
    ),
    "sgd-sdu": Method(
        estimator="sdulearn.KernelSGDClassifier",
        description="SGD-SDU: the objective of QSG-ATSDU, with the exact kernel",
        settings=_DESCENT_SETTINGS,
        search=_DESCENT_SEARCH,
        robust=True,
    ),
    "su-sl": _pointwise_risk(
        "SU-SL: the squared loss, from similar pairs and unlabeled rows", risk="su"
    ),
    "sdu-dh": replace(
        _DOUBLE_HINGE,
        settings={"tol": 0.001},
        search=_DOUBLE_HINGE.search | {"du_weight": _DU_WEIGHT},
    ),
    "nsu": _pointwise_risk("nSU: like SU-SL, but it allows for wrong similar pairs", risk="nsu"),
    "sconf": replace(
        _pointwise_risk("Sconf: it learns from a confidence that a pair is similar", risk="sconf"),
        settings={"loss": "logistic", "correction": "abs"},
        labels=LabelAccess.CONFIDENCES,
    ),
    "noisy-sd": _pointwise_risk(
        "noisy S-D: both kinds of pair, allowing for wrong answers", risk="noisy-sd"
    ),
    "at-sdu-all": _adversarial_training("all"),
    "at-sdu-s": _adversarial_training("similar"),
    "at-sdu-d": _adversarial_training("dissimilar"),
    "at-sdu-u": _adversarial_training("unlabeled"),
    "qsg-printed": replace(
        _QSG,
        description="QSG-ATSDU with its objective as the paper prints it, which is a clean risk",
        fixed={"objective": "printed"},
    ),
    "semiboost": Method(
        estimator="sdulearn.SemiBoostClassifier",
        description="SemiBoost: an SVM on a few labels, boosted with the unlabeled rows",
        settings={"n_estimators": 20},
        search={
            "n_neighbors": Range(low=3, high=30, log=True, whole=True),
            "sample_share": Range(low=0.05, high=0.5, log=True),
            "unlabeled_weight": Range(low=0.001, high=1.0, log=True),
        },
        labels=LabelAccess.FEW_LABELS,
    ),
    "kmeans": Method(
        estimator="sdulearn.models.references.KMeansReference",
        description="a baseline: k-means, which is told the number of classes and gets no answers",
        reference=True,
        unnamed=True,
    ),
    "pair-trees": Method(
        estimator="sdulearn.PairBoostingClassifier",
        description="boosted trees fitted by the likelihood of the answers, with no certificate",
        ablate={"pairs": _SHARES_OF_PAIRS},
    ),
    "supervised-trees": Method(
        estimator="sdulearn.models.references.SupervisedTreesReference",
        description="a ceiling: the model of pair-trees, given the true labels of the paired rows",
        ablate={"pairs": _SHARES_OF_PAIRS},
        labels=LabelAccess.PAIRED_LABELS,
        reference=True,
    ),
    "qsg-margin": replace(
        _QSG,
        description="QSG-ATSDU whose search also picks how much of the margin ε′‖f‖ to train with",
        search=_DESCENT_SEARCH | {"margin_share": Range(low=0.0, high=1.0)},
    ),
    "exact-atsdu": Method(
        estimator="sdulearn.SDUClassifier",
        description="the objective of QSG-ATSDU, solved to its minimum on all the rows at once",
        fixed={"risk": "sdu", "loss": "logistic"},
        settings={"tol": 1e-6},
        search=_DESCENT_SEARCH,
        cheaper={"n_components": 200},
        robust=True,
    ),
    "qsg-plain": replace(
        _QSG,
        description="QSG-ATSDU with the paper's plain steps, whose size is searched",
        fixed=PLAIN_STEPS,
        settings=_QSG.settings | {"average": 0.3},
        search=_DESCENT_SEARCH | {"learning_rate": Range(low=1.0, high=30.0, log=True)},
    ),
}
