"""The saved view of MLflow's runs page, which sets the result rows side by side."""

import json
from typing import Any

from sdulearn.experiments.comparison.standings import changed_settings
from sdulearn.experiments.tracking.runs import now_ms
from sdulearn.experiments.tracking.store import Experiment
from sdulearn.experiments.tracking.tracked_results import RESULT_ROWS, as_entry

WARNING_TAG = "warning"

_KEY = "results"
# With their widths in pixels, which let all but the last fit a window of 1280.
_ACCURACIES = {"clean": 66, "balanced": 82, "constant": 80, "worst": 66, "certified": 78}
_TIMES = {"fit_s": 66, "total_s": 74}
_FURTHER = {"clean_sd": 82, "fit_gpu_s": 86}
_PINNED = {"attributes.`Run Name`": 284, "runDateAndNestInfo": 36}
_CHARTED = ("clean", "balanced", "worst", "certified")
_WARNING_WIDTH = 84
_PARAM_WIDTH = 150
# MLflow's Compare shows every difference.
_MAX_CHANGED_SETTINGS = 3


def save_view(experiment: Experiment) -> str:
    """Save it, and return its address in the UI."""
    page = experiment.page("runs")
    rows = experiment.runs(RESULT_ROWS)
    if not rows:
        return page
    logged = {name for row in rows for name in row.data.metrics}

    def metrics(widths: dict[str, int]) -> dict[str, int]:
        return {f"metrics.`{name}`": width for name, width in widths.items() if name in logged}

    columns = metrics(_ACCURACIES)
    if any(WARNING_TAG in row.data.tags for row in rows):
        columns[f"tags.`{WARNING_TAG}`"] = _WARNING_WIDTH
    columns |= metrics(_TIMES)
    settings = changed_settings(map(as_entry, rows))[:_MAX_CHANGED_SETTINGS]
    for key in (*settings, "experiment", "dataset", "method"):
        columns[f"params.`{key}`"] = _PARAM_WIDTH
    columns |= metrics(_FURTHER)
    state = {
        "searchFilter": RESULT_ROWS,
        "selectedColumns": list(columns),
        "columnOrder": [*_PINNED, *columns],
        "columnWidths": _PINNED | columns,
        "runsHiddenMode": "SHOW_ALL",
        **_first_charts([name for name in _CHARTED if name in logged]),
    }
    view = {"name": "Results", "createdAt": now_ms(), "state": json.dumps(state)}
    experiment.client.set_experiment_tag(
        experiment.id, f"mlflow.sharedViewState.{_KEY}", json.dumps(view)
    )
    return f"{page}&viewStateShareKey={_KEY}"


def _first_charts(metrics: list[str]) -> dict[str, Any]:
    """For each metric, a bar for every result. MLflow adds its own charts below."""
    section = {"uuid": _KEY, "name": "Methods compared", "display": True, "isReordered": True}
    charts = [
        {"uuid": metric, "type": "BAR", "metricKey": metric, "metricSectionId": _KEY}
        for metric in metrics
    ]
    return {
        "compareRunSections": [section | {"columns": 1}],
        "compareRunCharts": charts,
        "isAccordionReordered": True,
    }
