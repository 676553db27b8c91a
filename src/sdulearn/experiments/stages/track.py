"""Bring MLflow up to date with the present results, and sum each method up in one row.

It computes nothing, and adds nothing to a store that is up to date. It always runs, since DVC
cannot see whether a store was emptied, or lacks results that came from DVC's cache.
"""

from itertools import chain

from sdulearn.experiments.files import REPORT, stage_label
from sdulearn.experiments.params import Params
from sdulearn.experiments.results import read_results
from sdulearn.experiments.tracking.lineage import link_to_source, logged_stage
from sdulearn.experiments.tracking.result_rows import log_result_rows
from sdulearn.experiments.tracking.tracker import Tracker
from sdulearn.experiments.tracking.view import save_view
from sdulearn.experiments.tracking.writer import MlflowWriter


def run(params: Params, tracker: Tracker) -> None:
    writer = tracker.writer
    assert isinstance(writer, MlflowWriter)
    labels = [stage_label("fetch", dataset) for dataset in params.run.datasets]
    labels += [stage_label("experiment", name) for name in params.paper.experiments]
    for label in (*labels, "report"):
        logged_stage(writer, label)
    for dataset in params.run.datasets:
        link_to_source(writer, dataset, stage="pairs", source="encode")
        link_to_source(writer, dataset, stage="replay", source="pairs")
    experiment = log_result_rows(writer, params, list(chain(*read_results(params).values())))
    save_view(writer.experiment)

    if params.paper.page:
        print(f"The comparison with the paper is {(REPORT / 'paper/README.html').resolve()}.")
    print(f"The report is {REPORT / 'report.html'}.")
    print(f"`sdulearn ui` shows these results as the experiment {experiment}, beside earlier ones.")
