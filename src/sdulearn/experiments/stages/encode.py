"""Embed a data set's texts and pictures, once for all splits, seeds and methods.

A pretrained model sees one item at a time and learns nothing, so test rows may pass through it too.
"""

from sdulearn.experiments.entries import has_texts_or_pictures
from sdulearn.experiments.files import DatasetFiles, content_digest, write_json
from sdulearn.experiments.own_data.entries import columns_to_embed, read_item_table, store_vectors
from sdulearn.experiments.params import Params
from sdulearn.experiments.tracking.tracker import Tracker


def run(params: Params, tracker: Tracker, dataset: str) -> None:
    entry = params.datasets[dataset]
    files = DatasetFiles(dataset)
    assert has_texts_or_pictures(entry)
    table = read_item_table(entry)
    columns = columns_to_embed(entry, table)
    logged = {f"{column.kind}_model": column.model for column in columns}
    with tracker.stage_run("encode", logged, device=params.device, dataset=dataset) as stage:
        for column in columns:
            store_vectors(table, column, files.encoded, device=params.device)
        write_json(files.encoded_columns, columns)
        stage.tag("data", content_digest(columns))
        stage.log_metrics({"items": sum(column.n_items for column in columns)})
        stage.log_artifact(files.encoded_columns)
