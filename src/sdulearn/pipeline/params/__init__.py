"""params.yaml, read and checked. docs/params.md explains each key."""

from sdulearn.pipeline.params.datasets import AnsweredPairs, LabelledTable, OwnData, PublicData
from sdulearn.pipeline.params.loading import load_params, read_yaml
from sdulearn.pipeline.params.schema import REPLAYED_METHOD, Pairs, Params, Replay, Threat, Tune

__all__ = [
    "REPLAYED_METHOD",
    "AnsweredPairs",
    "LabelledTable",
    "OwnData",
    "Pairs",
    "Params",
    "PublicData",
    "Replay",
    "Threat",
    "Tune",
    "load_params",
    "read_yaml",
]
