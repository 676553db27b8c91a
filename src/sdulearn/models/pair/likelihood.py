"""The likelihood of answers about pairs and of known classes, for any number of classes.

Its gradient is written out, since autograd would take most of a fit's time. The first axis of every
argument runs through a batch of models.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from sdulearn.core.lbfgs import Stopping, lbfgs
from sdulearn.core.linalg import add_rows
from sdulearn.models.pair.scores import (
    as_logits,
    class_probabilities,
    count_scores,
    matching_order,
    score_probabilities,
)

# No answer is ever taken as certain, which also keeps the logarithms finite in float32.
MIN_ERROR_RATE = 1e-4
# The Gaussian prior on the logit of twice an error rate. At its mean, one "no" in forty is wrong.
_ERROR_LOGIT_MEAN = -3.0
_ERROR_LOGIT_SD = 2.0
# The Gaussian prior on the offset, around the 0 of pairs that were collected at random.
_OFFSET_SD = 0.5
# A negative offset means that similar pairs were thinned out, as when two classes get equal counts
# of both answers. Without a sign of that, it would only excuse a model that merges classes.
_IMPLAUSIBLE_OFFSET_SD = 0.05
# Neighbours may be similar far more often than their scores explain.
_NEIGHBOURS_OFFSET_SD = 3.0
# The loss's typical second derivative by one score. The logistic loss has ¼ at the boundary.
CURVATURE = 0.1
# A teacher is sure of most rows, where the loss is nearly flat.
_CURVATURE_OF_LABELS = 0.01


class Loss(NamedTuple):
    """A batch of losses, with their gradients."""

    value: Tensor
    grad_scores: Tensor
    grad_params: Tensor


@dataclass(frozen=True, kw_only=True)
class PairTerms:
    """Two rows with the class probabilities p and p′ are of one class with probability P = p·p′.

    The answer is "yes" with probability P·(1 − wrong_no) + (1 − P)·wrong_yes. There are three
    answer parameters: an offset on that probability's logit, which absorbs how many pairs of each
    kind were collected, and one for each of the two error rates.
    """

    pairs: Tensor
    """(n_pairs, 2): indices into the rows of the scores."""
    answers: Tensor
    """(n_pairs,): +1 for a similar pair and −1 for a dissimilar one."""
    n_classes: int
    reliability: Tensor | None = None
    """(n_pairs,): 1 − 2·(the chance that a pair's majority of votes is wrong)."""
    are_neighbours: bool = False
    """Nearly all neighbours are similar wherever the boundary runs, which one class for every row
    would explain. So the offset is free to explain it, and the mean score has a standard normal
    prior."""

    @cached_property
    def prior_mean(self) -> Tensor:
        """Of the answer parameters. It expects equally many wrong answers of both kinds."""
        wrong_yes = _ERROR_LOGIT_MEAN - math.log(self.n_classes - 1)
        return self.answers.new_tensor([0.0, wrong_yes, _ERROR_LOGIT_MEAN])

    def loss(self, scores: Tensor, params: Tensor, masks: Tensor) -> Loss:
        """The negative log-posterior of the pairs that the (n_models, n_pairs) `masks` mark."""
        probabilities = score_probabilities(scores)
        first, second = self._of_members(probabilities)
        same = _chance_of_same(first, second)
        wrong_yes, wrong_no = _error_rates(params)
        yes = self._chance_of_yes(same, params)

        # With the offset b, the answer has the probability chance·e^(b·is_yes)/normaliser.
        offset = params[:, :1]
        chance = torch.addcmul(self._is_no, self.answers, yes)
        normaliser = (yes * offset.expm1()).add_(1)
        n_yes = masks @ (1 - self._is_no)
        value = _dot((normaliser / chance).log_(), masks) - offset[:, 0] * n_yes

        over_normaliser = masks / normaliser
        grad_offset = offset[:, 0].exp() * _dot(yes, over_normaliser) - n_yes
        grad_yes = over_normaliser.mul_(offset.expm1()).addcdiv_(masks * -self.answers, chance)
        if self.reliability is not None:
            grad_yes *= self.reliability
        grad_wrong_no = -_dot(grad_yes, same)
        grad_wrong_yes = grad_yes.sum(dim=1) + grad_wrong_no
        grad_params = torch.stack([grad_offset, grad_wrong_yes, grad_wrong_no], dim=1)
        grad_params[:, 1:] *= params[:, 1:].sigmoid() * (-params[:, 1:]).sigmoid() / 2

        grad_same = grad_yes.mul_(1 - wrong_yes - wrong_no)[:, None]
        grad_scores = self._back_to_scores(probabilities, first, second, grad_same)

        deviations = (params - self.prior_mean) / self._prior_sd(params)
        value += deviations.square().sum(dim=1) / 2
        grad_params += deviations / self._prior_sd(params)
        if self.are_neighbours:
            mean_scores = scores.mean(dim=-1, keepdim=True)
            value += mean_scores.square().sum(dim=(1, 2)) / 2
            grad_scores += mean_scores / scores.shape[-1]
        return Loss(value, grad_scores, grad_params)

    def brier_scores(self, scores: Tensor, params: Tensor) -> Tensor:
        """(n_models, n_pairs). Unlike the log loss, a few confident misses do not rule it."""
        same = _chance_of_same(*self._of_members(score_probabilities(scores)))
        log_odds = self._chance_of_yes(same, params).logit() + params[:, :1]
        return torch.sigmoid(-self.answers * log_odds).square()

    def posterior(self, scores: Tensor, params: Tensor, mask: Tensor) -> Tensor:
        """One model's (n_classes, n_rows) probabilities, given what each row's partners imply.

        It is one round of belief propagation over the pairs that `mask` marks.
        """
        probabilities = class_probabilities(scores)
        partners = torch.stack(self._of_members(probabilities[None])[::-1])[:, 0]
        yes = self._chance_of_yes(partners, params[None])  # (2, n_classes, n_pairs).
        evidence = torch.addcmul(self._is_no, self.answers, yes).log() * mask
        logits = as_logits(scores).T.clone(memory_format=torch.contiguous_format)
        add_rows(logits, self.pairs.T.flatten(), evidence.mT.flatten(0, 1))
        return logits.T.softmax(dim=0)

    def _of_members(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """values[..., rows] for the pairs' first rows and for their second ones."""
        first, second = self._members
        shape = (*values.shape[:-1], -1)
        return values.gather(-1, first.expand(shape)), values.gather(-1, second.expand(shape))

    def _back_to_scores(
        self, probabilities: Tensor, first: Tensor, second: Tensor, grad_same: Tensor
    ) -> Tensor:
        """The chain rule through `_chance_of_same`, `_of_members` and `score_probabilities`."""
        has_one_score = probabilities.shape[-2] == 1
        gradient = torch.zeros_like(probabilities)
        for rows, partners in zip(self._members, (second, first), strict=True):
            slopes = 2 * partners - 1 if has_one_score else partners
            gradient.scatter_add_(-1, rows.expand_as(slopes), slopes.mul_(grad_same))
        gradient *= probabilities
        total = gradient.sum(dim=-2, keepdim=True)
        return gradient.addcmul_(probabilities, total, value=-1)

    def _chance_of_yes(self, same: Tensor, params: Tensor) -> Tensor:
        wrong_yes, wrong_no = _error_rates(params)
        yes = torch.addcmul(wrong_yes, same, 1 - wrong_yes - wrong_no)
        return yes if self.reliability is None else 0.5 + (yes - 0.5) * self.reliability

    def _prior_sd(self, params: Tensor) -> Tensor:
        below, above = self._prior_sds
        return torch.where(params < 0, below, above)

    @cached_property
    def _prior_sds(self) -> Tensor:
        """(2, 3): of each answer parameter, below 0 and above."""
        is_mostly_similar = float(self.answers.sum()) > 2 * len(self.answers) ** 0.5
        may_be_thinned = self.n_classes == 2 and not is_mostly_similar
        offset_sds = (_OFFSET_SD if may_be_thinned else _IMPLAUSIBLE_OFFSET_SD, _OFFSET_SD)
        if self.are_neighbours:
            offset_sds = (_NEIGHBOURS_OFFSET_SD, _NEIGHBOURS_OFFSET_SD)
        return self.answers.new_tensor(
            [[sd, _ERROR_LOGIT_SD, _ERROR_LOGIT_SD] for sd in offset_sds]
        )

    @cached_property
    def _members(self) -> Tensor:
        return self.pairs.T.contiguous()

    @cached_property
    def _is_no(self) -> Tensor:
        return (self.answers < 0).to(self.answers.dtype)


def _chance_of_same(first: Tensor, second: Tensor) -> Tensor:
    """(n_models, n_pairs), from the members' `score_probabilities`."""
    if first.shape[-2] == 1:
        return torch.lerp(1 - second, second, first)[:, 0]
    return (first * second).sum(dim=-2)


def _error_rates(params: Tensor) -> tuple[Tensor, Tensor]:
    """Of wrong "yes" and of wrong "no", each (n_models, 1)."""
    rates = MIN_ERROR_RATE + params[:, 1:].sigmoid() / 2
    return rates[:, :1], rates[:, 1:]


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=-1)


@dataclass(frozen=True, kw_only=True)
class LabelTerms:
    """Cross-entropy against known labels, or against a teacher's probabilities."""

    rows: Tensor
    """(n_labels,): distinct indices into the rows of the scores."""
    targets: Tensor
    """(n_teachers, n_classes, n_labels). A batch of models takes the teachers in turn."""

    @classmethod
    def of(cls, rows: Tensor, classes: Tensor, n_classes: int) -> "LabelTerms":
        return cls(rows=rows, targets=one_hot(classes, n_classes).T[None].float())

    def loss(self, scores: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The summed loss of the labels that `masks` mark, and its gradient by the scores."""
        log_probabilities = as_logits(scores[..., self.rows]).log_softmax(dim=-2)
        targets = self._targets_of(scores)
        value = -_dot((targets * log_probabilities).sum(dim=-2), masks)
        errors = (log_probabilities.exp_() - targets)[:, -scores.shape[-2] :]
        return value, torch.zeros_like(scores).index_copy_(-1, self.rows, errors * masks[:, None])

    def brier_scores(self, scores: Tensor) -> Tensor:
        """(n_models, n_labels)."""
        errors = class_probabilities(scores[..., self.rows]) - self._targets_of(scores)
        return errors.square().sum(dim=-2) / 2

    def _targets_of(self, scores: Tensor) -> Tensor:
        n_teachers = len(self.targets)
        if n_teachers in (1, len(scores)):
            return self.targets
        return self.targets.repeat(len(scores) // n_teachers, 1, 1)


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    """One term for each pair, and then one for each label. Either kind may be missing."""

    n_classes: int
    pairs: PairTerms | None = None
    labels: LabelTerms | None = None

    @property
    def n_pairs(self) -> int:
        return 0 if self.pairs is None else len(self.pairs.answers)

    @property
    def n_scores(self) -> int:
        return count_scores(self.n_classes)

    @property
    def curvature(self) -> float:
        """The loss's typical second derivative by one score, for a preconditioner."""
        if self.pairs is None:
            return _CURVATURE_OF_LABELS
        # A row's scores matter only through the few pairs in which it may be similar.
        return CURVATURE / self.n_scores

    def initial_params(self, like: Tensor) -> Tensor:
        """(n_answer_params,), on the device and in the dtype of `like`."""
        return like.new_empty(0) if self.pairs is None else self.pairs.prior_mean.to(like)

    def count_members(self, masks: Tensor) -> Tensor:
        """(n_models,): the rows in the marked terms. A pair has two, and a label one."""
        return masks.sum(dim=1) + masks[:, : self.n_pairs].sum(dim=1)

    def loss(self, scores: Tensor, params: Tensor, masks: Tensor) -> Loss:
        """The negative log-posterior of the terms that the float (n_models, n_terms) masks mark."""
        if self.pairs is None:
            assert self.labels is not None
            return Loss(*self.labels.loss(scores, masks), grad_params=params)
        of_pairs = self.pairs.loss(scores, params, masks[:, : self.n_pairs])
        if self.labels is None:
            return of_pairs
        value, grad_scores = self.labels.loss(scores, masks[:, self.n_pairs :])
        return Loss(
            of_pairs.value + value, of_pairs.grad_scores + grad_scores, of_pairs.grad_params
        )

    def brier_scores(self, scores: Tensor, params: Tensor) -> Tensor:
        """(n_models, n_terms)."""
        parts = [] if self.pairs is None else [self.pairs.brier_scores(scores, params)]
        if self.labels is not None:
            parts.append(self.labels.brier_scores(scores))
        return torch.cat(parts, dim=1)

    def naming_orders(self, scores: Tensor, masks: Tensor) -> list[list[int]]:
        """For each model, the order of its classes that fits its own known labels best."""
        if self.labels is None:
            return [list(range(self.n_classes)) for _ in scores]
        probabilities = class_probabilities(scores[..., self.labels.rows])
        seen_targets = self.labels.targets * masks[:, None, self.n_pairs :]
        return list(map(matching_order, probabilities, seen_targets))


def fit_answer_params(
    likelihood: Likelihood, scores: Tensor, masks: Tensor, start: Tensor, stopping: Stopping
) -> tuple[Tensor, Tensor]:
    """Each model's most probable answer parameters at fixed scores, and its loss there."""
    masks = masks.float()

    def objective(params: Tensor) -> tuple[Tensor, Tensor]:
        loss = likelihood.loss(scores, params, masks)
        return loss.value, loss.grad_params

    # A term's curvature by a logit is at most a quarter.
    step = 4 / masks.sum(dim=1, keepdim=True)
    minimum = lbfgs(objective, start, lambda gradient: step * gradient, stopping)
    return minimum.point, minimum.history[:, -1]
