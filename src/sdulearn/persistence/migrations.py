"""The steps from each older format of the model file to the next."""

import math
from collections.abc import Callable
from typing import Any

from sdulearn.persistence.container import Arrays, Contents

Migration = Callable[[dict[str, Any], Arrays], tuple[dict[str, Any], Arrays]]
"""From the description and the arrays of one format to those of the next.

It sees plain JSON and arrays, and none of our classes, so it never has to change again.
"""


def _from_1_to_2(description: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Format 2 adds to the estimator and to the table."""
    return _with_table_of_2(_with_estimates_of_2(_with_settings_of_2(description))), arrays


def _with_settings_of_2(description: dict[str, Any]) -> dict[str, Any]:
    """New parameters get the values that describe a model which was fitted without them."""
    new_params: dict[str, dict[str, Any]] = {
        "PairClassifier": {"local": "auto", "n_classes": 2},
        "ConstantReference": {"n_classes": 2},
        "SupervisedReference": {"n_classes": 2},
        "QSGClassifier": {"margin_share": 1.0},
        "SDUClassifier": {"epsilon": 0.0, "norm": "l2"},
    }
    if description["estimator"] not in new_params:
        return description
    return description | {"params": description["params"] | new_params[description["estimator"]]}


def _with_estimates_of_2(description: dict[str, Any]) -> dict[str, Any]:
    """Our estimators gain their data's extent, and PairClassifier more estimates, all unknown."""
    if description["estimator"] == "UserEstimator":
        return description
    unknown: dict[str, Any] = {"feature_ranges_": None, "typical_distance_": None}
    if description["estimator"] == "PairClassifier":
        two_nans = [math.nan, math.nan]
        unknown["withheld_reason_"] = None
        unknown["recall_"] = {"$array": two_nans, "dtype": "<f8"}
        unknown["precision_"] = {"$array": two_nans, "dtype": "<f8"}
        unknown["noise_rates_"] = {"$tuple": two_nans}
        unknown |= dict.fromkeys(["pair_precision_", "pair_recall_", "label_accuracy_"], math.nan)
        prior = description["fitted"]["prior_"]
        unknown["n_classes_"] = 2
        unknown["class_shares_"] = {"$array": [1 - prior, prior], "dtype": "<f8"}
        unknown["uses_graph_"] = False
        unknown["named_classes_"] = None
        unknown["n_cells_"] = 1
    with_norms = (
        "SDUClassifier",
        "QSGClassifier",
        "KernelSGDClassifier",
        "AdversarialSDUClassifier",
    )
    if description["estimator"] in with_norms:
        unknown["function_norm_"] = math.nan
    return description | {"fitted": description["fitted"] | unknown}


def _with_table_of_2(description: dict[str, Any]) -> dict[str, Any]:
    """A table gains more types of column, more arguments, and a sketch of its pairs."""
    table = description["table"]
    if table is None:
        return description
    new_params: dict[str, Any] = {
        "text": {"$tuple": []},
        "image": {"$tuple": []},
        "text_model": None,
        "image_model": None,
        "date_order": None,
        "id_column": None,
        "first_row": None,
        "pair_columns": {"$tuple": []},
        "answers": {"$tuple": []},
        "pairs_are": None,
        "skip_unknown_ids": False,
        "norm": None,
    }
    new_encoding: dict[str, Any] = {
        "dates": {},
        "vectors": {},
        "embedded": {},
        "input_names": None,
        "reference_rows": [],
    }
    table = table | {
        "params": table["params"] | new_params,
        "encoder": table["encoder"] | new_encoding,
        "pair_sketch": [],
    }
    return description | {"table": table}


def _from_2_to_3(description: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Format 3 adds wordy categories, whole items, a factor on trees, and a radius of coverage."""
    if description["estimator"] == "PairClassifier":
        description = description | {"fitted": description["fitted"] | {"coverage_radius_": None}}
    if "trees" in arrays:
        description = description | {"numbers": {"factor": 1.0}}
    description = _with_steps_of_3(description)
    table = description["table"]
    if table is None:
        return description, arrays
    embedded = {
        name: column | {"reads_whole": False, "prefix": ""}
        for name, column in table["encoder"]["embedded"].items()
    }
    encoder = table["encoder"] | {"phrases": {}, "spellings": {}, "embedded": embedded}
    return description | {"table": table | {"encoder": encoder}}, arrays


def _with_steps_of_3(description: dict[str, Any]) -> dict[str, Any]:
    """The descents gain better steps, which a model that was fitted without them turns off."""
    new_params = {
        "QSGClassifier": {"precondition": False, "reuse_features": False},
        "AdversarialSDUClassifier": {"precondition": False, "reuse_features": False},
        "KernelSGDClassifier": {"precondition": False},
    }
    if description["estimator"] not in new_params:
        return description
    return description | {"params": description["params"] | new_params[description["estimator"]]}


MIGRATIONS: dict[int, Migration] = {1: _from_1_to_2, 2: _from_2_to_3}
"""The step from each format to the next."""


def migrate(contents: Contents, newest_format: int) -> Contents:
    """`contents` in `newest_format`. The file that they came from is not touched."""
    description = contents.description
    arrays = contents.arrays
    for older_format in range(contents.format, newest_format):
        description, arrays = MIGRATIONS[older_format](description, arrays)
    return Contents(newest_format, description, arrays)
