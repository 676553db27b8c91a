"""The pair likelihood as a torch loss, for users' own networks.

The engine's `PairTerms` works on probabilities, with a written-out gradient and a floor under its
error rates. A network's logits may have any size, so this one works on logarithms.
"""

import math
from typing import Literal

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from sdulearn.core.errors import InputError
from sdulearn.core.settings import check_settings, number, one_of
from sdulearn.models.pair.scores import as_logits

_RULES = {
    "wrong_answers": number("a share from 0 up, and below 0.5", lambda share: 0 <= share < 0.5),
    "reduction": one_of(["mean", "sum", "none"]),
}


def pair_loss(
    logits_a: Tensor,
    logits_b: Tensor,
    same: Tensor | ArrayLike,
    *,
    wrong_answers: float = 0.0,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Tensor:
    """The negative log-likelihood of answers about pairs, as a loss for a torch network.

    Two rows with the class probabilities p and q are of one class with probability P = Σₖ pₖqₖ. The
    loss is −log P for a similar pair, and −log(1 − P) for a dissimilar one. It is the likelihood
    that `PairClassifier` maximises, for pairs that were picked at random. The loss and its gradient
    stay finite and accurate however large the logits are.

    Pairs cannot tell which class is which: the loss is the same for every order of the classes.

    Parameters
    ----------
    logits_a, logits_b : Tensor of shape (n_pairs, n_classes)
        The network's outputs for the pairs' first and second rows, before any softmax. Two classes
        may also have one logit, the log-odds of class 1, as (n_pairs,) or (n_pairs, 1).
    same : Tensor or array of shape (n_pairs,)
        True or 1 for a similar pair, and False or 0 for a dissimilar one.
    wrong_answers : float
        The chance that an answer is wrong. Above 0, no pair costs more than −log of it.
    reduction : {"mean", "sum", "none"}
        How to combine the pairs' losses, as in torch's own.

    Returns
    -------
    Tensor
        A scalar, or of shape (n_pairs,) if `reduction` is "none". At least in single precision.

    Examples
    --------
    >>> import torch
    >>> from sdulearn import pair_loss
    >>> network = torch.nn.Linear(4, 3)
    >>> first, second = torch.randn(2, 8, 4)
    >>> same = torch.tensor([1, 0, 0, 1, 0, 0, 0, 1])
    >>> pair_loss(network(first), network(second), same).backward()

    Rows that are undecided among three classes are of one class a third of the time:

    >>> pair_loss(torch.zeros(2, 3), torch.zeros(2, 3), [True, False], reduction="none")
    tensor([1.0986, 0.4055])

    References
    ----------
    Hsu, Lv, Schlosser, Odom and Kira, "Multi-class classification without multi-class labels",
    ICLR 2019, arXiv:1901.00544. There it is the meta classification likelihood (MCL).
    """
    check_settings({"wrong_answers": wrong_answers, "reduction": reduction}, _RULES)
    _check_logits(logits_a, logits_b)
    is_same = _checked_answers(same, logits_a)
    log_p, log_q = _log_probabilities(logits_a), _log_probabilities(logits_b)

    # 1 − P = Σₖ pₖ(1 − qₖ), which subtracts nothing from a P that has been rounded to 1.
    log_partner = torch.where(is_same[:, None], log_q, _log_complement(log_q))
    log_chance = (log_p + log_partner).logsumexp(dim=1)
    if wrong_answers:
        log_chance = torch.logaddexp(
            log_chance + math.log1p(-2 * wrong_answers),
            log_chance.new_tensor(math.log(wrong_answers)),
        )
    if reduction == "none":
        return -log_chance
    return -log_chance.mean() if reduction == "mean" else -log_chance.sum()


def _log_probabilities(logits: Tensor) -> Tensor:
    """(n_pairs, n_classes)."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    scores = logits[None] if logits.ndim == 1 else logits.T
    return as_logits(scores).T.log_softmax(dim=1)


def _log_complement(log_q: Tensor) -> Tensor:
    """log(1 − q). Only a row's largest q can be near 1, and for that it sums the others."""
    largest = log_q.argmax(dim=1, keepdim=True)
    others = log_q.scatter(1, largest, -torch.inf)
    return torch.log1p(-others.exp()).scatter(1, largest, others.logsumexp(dim=1, keepdim=True))


def _check_logits(logits_a: Tensor, logits_b: Tensor) -> None:
    if not isinstance(logits_a, Tensor) or not isinstance(logits_b, Tensor):
        raise InputError("logits_a and logits_b must be torch tensors. Give the network's outputs.")
    if logits_a.shape != logits_b.shape or logits_a.ndim not in (1, 2):
        raise InputError(
            f"logits_a has shape {tuple(logits_a.shape)} and logits_b {tuple(logits_b.shape)}. "
            "Give both as (n_pairs, n_classes), or as (n_pairs,) for two classes."
        )


def _checked_answers(same: Tensor | ArrayLike, logits: Tensor) -> Tensor:
    """As booleans, on the device of `logits`."""
    answers = torch.as_tensor(same, device=logits.device)
    if answers.shape != logits.shape[:1]:
        raise InputError(
            f"same has shape {tuple(answers.shape)}. Give one answer for each of {len(logits)} "
            "pairs."
        )
    if answers.dtype != torch.bool and ((answers != 0) & (answers != 1)).any():
        raise InputError(
            "same must be True or 1 for a similar pair, and False or 0 for a dissimilar one. If "
            "your answers are ±1, give `answers > 0`."
        )
    return answers.bool()
