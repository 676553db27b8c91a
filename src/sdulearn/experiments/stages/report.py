"""Write the report, and the files behind `dvc metrics` and `dvc plots`."""

from sdulearn.experiments.files import METRICS, REPORT, content_digest, data_fingerprint
from sdulearn.experiments.params import Params
from sdulearn.experiments.report.write import write_report
from sdulearn.experiments.results import read_replays, read_results
from sdulearn.experiments.tracking.tracker import Tracker


def run(params: Params, tracker: Tracker) -> None:
    results = read_results(params)
    with tracker.stage_run("report", params.run.model_dump()) as stage:
        stage.tag("data", content_digest([data_fingerprint(dataset) for dataset in results]))
        write_report(params, results, read_replays(params))
        if params.paper.page:
            from sdulearn.experiments.paper.page import write_paper_page

            write_paper_page(REPORT / "paper", params, results)
        stage.log_artifact(REPORT)
        stage.log_artifact(METRICS)
