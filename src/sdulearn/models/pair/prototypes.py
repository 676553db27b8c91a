"""Learn a few prototypes of each class, so that the nearest one is right within a radius.

It is learning vector quantisation on the certified radius itself, after Voráček and Hein (2022).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from sdulearn.core.arrays import blocks, read_rows, to_device
from sdulearn.core.linalg import add_rows
from sdulearn.core.nystrom import ROWS_IN_A_MEAN, mean_centres
from sdulearn.core.training_data import TrainingData
from sdulearn.core.types import Positions
from sdulearn.expansions.prototypes import Prototypes, nearest_prototype
from sdulearn.models.pair.cross_fit import ALL
from sdulearn.models.pair.distillation import SoftTargets
from sdulearn.models.pair.problem import PairProblem
from sdulearn.models.pair.scores import as_scores
from sdulearn.models.pair.threat import CLEAN_WEIGHT, Threat

_PROTOTYPES_PER_ROOT_ROW = 2
# Each starts as a mean of `ROWS_IN_A_MEAN` rows. A class of fewer than this cannot give two such.
_MIN_ROWS_TO_SPLIT = 4 * ROWS_IN_A_MEAN
_MAX_PROTOTYPES = 2000
# Prototypes move in so many principal directions of their starts. Changes swamp the weaker ones.
_N_DIRECTIONS = 128

# Lengths are shares of the median distance between rows. This is the width of the loss's sigmoid,
_LOSS_WIDTH = 0.025
# and this the length of Adam's first steps.
_STEP_LENGTH = 0.04
# A far outlier counts as this long in the principal directions, so as not to drown the others.
_MAX_LENGTH_IN_SPAN = 10.0
_BATCH_SIZE = 512
_N_EPOCHS = 12
_MIN_STEPS = 200
_WARM_UP_STEPS = 20
_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.99
_MIN_GRADIENT = 1e-8
# The radius grows over this share of the trial's steps.
_RAMP_SHARE = 1 / 3
# Each step hides this share of a row's own prototypes, so that no row relies on a single one.
_DROPOUT = 0.5
# It is taken from the affinity of a hidden prototype, which so counts only if all are hidden.
_HIDING_PENALTY = 100.0
# The distances between prototypes only pick each row's rival, and may be a few steps old.
_STEPS_PER_TABLE = 8
_MIN_SLOPE = 1e-6
# Logits start at this factor on minus half the squared distance. Calibration then adjusts it.
_SHARPNESS = 64.0


@dataclass(frozen=True)
class PrototypeModels:
    data: TrainingData
    functions: Sequence[Prototypes]
    alpha = math.nan

    def scores(self, rows: Positions, models: slice = ALL) -> Tensor:
        data = self.data
        logits = []
        for block in blocks(max(len(rows), 1), data.n_features, data.device):
            points = read_rows(data.X, rows[block], data.device)
            logits.append(torch.stack([f.logits(points).T for f in self.functions[models]]))
        return as_scores(torch.cat(logits, dim=-1)).float()

    def scaled(self, factor: float) -> "PrototypeModels":
        return replace(self, functions=[function.scaled(factor) for function in self.functions])

    def function(self) -> Prototypes:
        return self.functions[0]


class PrototypeStudent:
    """Its trial starts from k-means in each class, and the final model goes on from the trial."""

    def __init__(self, problem: PairProblem, start: SoftTargets, threat: Threat) -> None:
        self._problem = problem
        self._norm = threat.norm
        self._unit = math.sqrt(problem.data.median_squared_distance)
        self._radius = threat.radius / self._unit
        self._centres, self._classes = _class_centres(problem, start)
        self._is_of_class = one_hot(self._classes, problem.n_classes).T.bool().contiguous()
        self._span = _principal_span(self._centres, self._unit)
        self._prototypes = self._coordinates(self._centres)
        # The width is an ℓ₂ length. In another norm it is that of a typical step as steep.
        differences = self._prototypes - self._prototypes.roll(1, dims=0)
        ratios = differences.norm(dim=1) / self._slopes(differences)
        self._width = _LOSS_WIDTH * float(ratios.median())
        self.trial, _ = self._train(start, ramp_share=_RAMP_SHARE)

    def finish(self, targets: SoftTargets) -> tuple[PrototypeModels, Sequence[float], bool]:
        return *self._train(targets, ramp_share=0), True

    def _train(
        self, targets: SoftTargets, ramp_share: float
    ) -> tuple[PrototypeModels, Sequence[float]]:
        """Adam with falling steps. The curve is the mean loss of each tenth of them."""
        data, rng = self._problem.data, self._problem.rng
        row_blocks = blocks(len(targets.rows), data.n_features, data.device)
        points = torch.cat([self._coordinates(data[targets.rows[block]]) for block in row_blocks])
        classes = targets.beliefs[0].argmax(dim=0)
        n_steps = max(_N_EPOCHS * len(points) // _BATCH_SIZE, _MIN_STEPS)
        n_ramp_steps = max(ramp_share * n_steps, 1)

        prototypes = self._prototypes
        step_size = _STEP_LENGTH / math.sqrt(prototypes.shape[1])
        adam = _Adam(prototypes)
        losses = points.new_empty(n_steps)
        for step in range(n_steps):
            if step % _STEPS_PER_TABLE == 0:
                distances = torch.cdist(prototypes, prototypes).clamp_min_(_MIN_SLOPE)
            batch = rng.choice(len(points), min(_BATCH_SIZE, len(points)), replace=False)
            rows = to_device(batch, data.device)
            contests = self._contests(points[rows], classes[rows], distances)
            radius = self._radius * min((step + 1) / n_ramp_steps, 1)
            losses[step], gradient = self._loss_and_gradient(points[rows], contests, radius)
            warmth = min((step + 1) / _WARM_UP_STEPS, 1)
            prototypes -= step_size * warmth * (1 - step / n_steps) * adam.direction(gradient)

        curve = [float(part.mean()) for part in losses.tensor_split(10)]
        self._problem.on_fit()
        in_features = self._in_features(prototypes) * self._unit
        function = nearest_prototype(in_features, self._classes, data.origin, self._centres)
        return PrototypeModels(data, [function.scaled(_SHARPNESS / self._unit**2)]), curve

    def _contests(self, points: Tensor, classes: Tensor, distances: Tensor) -> Tensor:
        """(2, n_points): each one's nearest own prototype, and the rival of the nearest border."""
        prototypes = self._prototypes
        affinities = torch.addmm(-prototypes.square().sum(dim=1) / 2, points, prototypes.T)
        is_hidden = to_device(self._problem.rng.random(len(prototypes)) < _DROPOUT, points.device)
        # Adding a row for each class is several times as fast as masking each point's.
        bars = torch.where(self._is_of_class, -_HIDING_PENALTY * is_hidden.float(), -math.inf)
        own = bars[classes].add_(affinities).max(dim=1).indices
        radii = (affinities.gather(1, own[:, None]) - affinities).div_(distances[own])
        bars = torch.where(self._is_of_class, math.inf, 0.0)
        return torch.stack([own, radii.add_(bars[classes]).min(dim=1).indices])

    def _loss_and_gradient(
        self, points: Tensor, contests: Tensor, radius: float
    ) -> tuple[Tensor, Tensor]:
        """The loss is a sigmoid, which gives up the rows that cannot be certified."""
        with torch.enable_grad():
            chosen = self._prototypes[contests].requires_grad_()
            own, rivals = chosen
            leads = ((points - (own + rivals) / 2) * (own - rivals)).sum(dim=1)
            radii = leads / self._slopes(own - rivals)
            uncertified = torch.sigmoid((radius - radii) / self._width)
            loss = (uncertified + CLEAN_WEIGHT * torch.sigmoid(-radii / self._width)).mean()
            (of_chosen,) = torch.autograd.grad(loss, chosen)
        gradient = torch.zeros_like(self._prototypes)
        add_rows(gradient, contests.flatten(), of_chosen.flatten(0, 1))
        return loss.detach(), gradient

    def _slopes(self, differences: Tensor) -> Tensor:
        """Dual norms. Only ℓ₂ is the same in the span's coordinates."""
        order = self._norm.dual_order
        vectors = differences if order == 2 else self._in_features(differences)
        return torch.linalg.vector_norm(vectors, order, dim=1).clamp_min(_MIN_SLOPE)

    def _coordinates(self, points: Tensor) -> Tensor:
        return (points if self._span is None else points @ self._span) / self._unit

    def _in_features(self, vectors: Tensor) -> Tensor:
        return vectors if self._span is None else vectors @ self._span.T


class _Adam:
    """torch's own takes seconds to import, which is longer than a small fit."""

    def __init__(self, like: Tensor) -> None:
        self._mean = torch.zeros_like(like)
        self._square = torch.zeros_like(like)
        self._n_steps = 0

    def direction(self, gradient: Tensor) -> Tensor:
        self._n_steps += 1
        mean = self._mean.lerp_(gradient, 1 - _MEAN_DECAY)
        square = self._square.lerp_(gradient.square(), 1 - _SQUARE_DECAY)
        size = (square / (1 - _SQUARE_DECAY**self._n_steps)).sqrt_().add_(_MIN_GRADIENT)
        return mean / size.mul_(1 - _MEAN_DECAY**self._n_steps)


def _class_centres(problem: PairProblem, targets: SoftTargets) -> tuple[Tensor, Tensor]:
    """Means of rows of each class, and their classes. A tiny class borrows its likeliest rows."""
    beliefs = targets.beliefs[0].cpu().numpy()
    classes = beliefs.argmax(axis=0)
    sizes = np.bincount(classes, minlength=len(beliefs))
    counts = np.minimum(_PROTOTYPES_PER_ROOT_ROW * np.sqrt(sizes), sizes / ROWS_IN_A_MEAN)
    counts[sizes < _MIN_ROWS_TO_SPLIT] = 1
    counts *= min((problem.settings.n_components or _MAX_PROTOTYPES) / counts.sum(), 1)

    centres = []
    for k, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        members = np.argsort(-beliefs[k] - (classes == k))[: max(size, ROWS_IN_A_MEAN)]
        rows = targets.rows[members]
        centres.append(mean_centres(problem.data, rows, max(int(count), 1), problem.rng))
    of_centres = np.repeat(np.arange(len(centres)), [len(some) for some in centres])
    return torch.cat(centres), to_device(of_centres, problem.data.device)


def _principal_span(centres: Tensor, unit: float) -> Tensor | None:
    """Orthonormal columns, or None for all the features."""
    if centres.shape[1] <= _N_DIRECTIONS:
        return None
    centres = centres.renorm(2, 0, _MAX_LENGTH_IN_SPAN * unit)
    return torch.linalg.svd(centres, full_matrices=False).Vh[:_N_DIRECTIONS].T
