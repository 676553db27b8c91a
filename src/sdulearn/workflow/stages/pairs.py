"""Hold out the test set, scale, and draw the pairs and unlabeled rows of each seed.

All seeds share one test set. With one each, the rows that tuning saw would be another seed's
test rows.
"""

import numpy as np

from sdulearn.datasets.sampling import split_rows
from sdulearn.files.atomic import atomic_path
from sdulearn.workflow.arrays import read_arrays, write_arrays
from sdulearn.workflow.draws import draw, make_extra
from sdulearn.workflow.layout import DatasetFiles
from sdulearn.workflow.params import Params
from sdulearn.workflow.tracking.runs import stage_run


def run(params: Params, dataset: str) -> None:
    entry, settings, files = params.datasets[dataset], params.pairs, DatasetFiles(dataset)
    logged = settings.model_dump() | entry.model_dump(include={"scaling", "pairs", "unlabeled"})
    with stage_run(params.tracking.experiment, "pairs", logged, dataset=dataset) as stage:
        split = split_rows(
            **read_arrays(files.fetched),
            prior=settings.prior,
            test_share=settings.test_share,
            most_test_rows=settings.most_test_rows,
            scaling=entry.scaling,
            rng=np.random.default_rng([settings.seed, 0]),
        )
        y, sizes = split.y_train, (entry.pairs, entry.unlabeled)
        draws = [draw(y, sizes, settings, seed) for seed in range(params.seeds)]

        with atomic_path(files.rows) as draft:
            np.save(draft, split.X_train)
        write_arrays(files.truth, y_train=y, X_test=split.X_test, y_test=split.y_test)
        for seed, supervision in enumerate(draws):
            write_arrays(files.draw(seed), **supervision.sets)
        for method in params.run.methods:
            extras = enumerate(make_extra(method, split.X_train, y, one, settings) for one in draws)
            write_arrays(files.labels(method), **{str(k): v for k, v in extras if v is not None})

        stage.tag("data", files.fingerprint())
        counts = {name: len(rows) for name, rows in draws[0].sets.items()}
        stage.log_metrics(counts | {"test_rows": len(split.y_test)})
