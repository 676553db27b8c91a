"""Fit estimators as some checkout has them: `python -P fit_apart.py JOBS RESULTS CLOCK`.

It uses only the public interface, so that a release can run it. The two files are pickles that
`processes.py` writes and reads.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path
from pkgutil import resolve_name
from typing import Any


def fit(job: dict[str, Any], clock: str) -> dict[str, Any]:
    now = getattr(time, clock)
    model = resolve_name(job["estimator"])(**job["settings"])
    start = now()
    model.fit(job["X"], **job["sets"])
    result = {"seconds": now() - start}
    result["predicted"] = model.predict(job["X_test"])
    if hasattr(model, "decision_function"):
        result["scores"] = model.decision_function(job["X_test"])
    if epsilon := job["settings"].get("epsilon"):
        result["is_certified"] = model.certified_radius(job["X_test"]) > epsilon
    return result


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs_file, results_file, clock_name = sys.argv[1:]
    jobs = pickle.loads(Path(jobs_file).read_bytes())
    Path(results_file).write_bytes(pickle.dumps([fit(job, clock_name) for job in jobs]))
