"""Users' files as data sets of the pipeline."""

from dataclasses import replace

from sdulearn.embedding.cache import cache_in
from sdulearn.pipeline.artifacts.layout import DatasetFiles
from sdulearn.pipeline.own_data.answered import split_answered
from sdulearn.pipeline.own_data.labelled import split_labelled
from sdulearn.pipeline.params import AnsweredPairs, LabelledTable, Params
from sdulearn.pipeline.splits import SplitDataset


def split_own_data(
    dataset: str, entry: AnsweredPairs | LabelledTable, params: Params
) -> SplitDataset:
    """Texts and pictures get the vectors that the encode stage has stored, so no model runs."""
    with cache_in(DatasetFiles(dataset).encoded):
        if isinstance(entry, AnsweredPairs):
            split = split_answered(dataset, entry, params)
        else:
            split = split_labelled(entry, params)
    embedded = {column.name: column.model.name for column in split.encoding.encoder_.embedded}
    return replace(split, info=split.info.model_copy(update={"embedded": embedded or None}))
