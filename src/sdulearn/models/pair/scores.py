"""How scores stand for classes.

Scores are (..., n_scores, n_rows). Two classes have one score, the log-odds of class 1. More
classes have one score each, whose softmax gives their probabilities.
"""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def count_scores(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def as_logits(scores: Tensor) -> Tensor:
    """(..., n_classes, n_rows): a logit for every class."""
    return torch.cat([-scores / 2, scores / 2], dim=-2) if scores.shape[-2] == 1 else scores


def as_scores(logits: Tensor) -> Tensor:
    """The inverse of `as_logits`."""
    return logits.diff(dim=-2) if logits.shape[-2] == 2 else logits


def class_probabilities(scores: Tensor) -> Tensor:
    """(..., n_classes, n_rows)."""
    return as_logits(scores).softmax(dim=-2)


def score_probabilities(scores: Tensor) -> Tensor:
    """In the shape of `scores`: the probability of the class that each stands for."""
    return scores.sigmoid() if scores.shape[-2] == 1 else scores.softmax(dim=-2)


def doubt(scores: Tensor) -> Tensor:
    """(..., n_rows): from 0 where the scores are sure of a row's class, up to 1."""
    confidence = class_probabilities(scores).amax(dim=-2)
    return (4 * confidence * (1 - confidence)).clamp_min(0)


def matching_order(probabilities: Tensor, reference: Tensor) -> list[int]:
    """The order of the classes in which `probabilities` agree most with `reference`.

    Both are (n_classes, n_rows). It is the solution of an assignment problem.
    """
    overlaps = (reference @ probabilities.T).cpu().numpy()
    return np.asarray(linear_sum_assignment(overlaps, maximize=True)[1]).tolist()


def reordered(values: Tensor, orders: list[list[int]]) -> Tensor:
    """(n_models, n_scores, n) scores or weights, with each model's classes in its own order."""
    return as_scores(
        torch.stack(
            [logits[order] for logits, order in zip(as_logits(values), orders, strict=True)]
        )
    )
