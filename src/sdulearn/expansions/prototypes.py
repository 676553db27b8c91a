"""Nearest-prototype classifiers, and their certificate in any norm.

The nearest prototype p is the one of highest affinity p·x − ‖p‖²/2, which is linear in x. So the
lead of one prototype over another falls by at most ‖pᵢ − pⱼ‖* times the length of a change, in the
dual norm. The same holds for the lead of any weighted mean of a class's prototypes. A rival cannot
win while one such mean leads it, and the best mean gives its exact ℓ₂ distance.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import embedding_bag

from sdulearn.core.arrays import centre, map_blocks
from sdulearn.core.linalg import NORMS, ROUNDING, Norm
from sdulearn.expansions.base import Expansion, FittedFunction

# Means of this many of a point's nearest prototypes are tried, against this many nearest rivals.
_N_NEAREST = 8
# Steps of coordinate ascent towards the best mean. Any mean gives a sound radius.
_N_ASCENT_STEPS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class Prototypes(FittedFunction):
    """A class's logit is the highest affinity weightⱼ·(x − origin) + offsetⱼ of its prototypes."""

    weights: Tensor
    """(n_prototypes, n_features), float64: the prototypes, times the sharpness of the logits."""
    offsets: Tensor
    """(n_prototypes,), float64."""
    classes: Tensor
    """(n_prototypes,): the index of each one's class. Every class has one."""
    origin: Tensor
    """(n_features,), float64."""
    centres: Tensor
    """(n_prototypes, n_features), float32, centred: the means of rows that they started from."""

    @cached_property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1

    @property
    def scales(self) -> Tensor:
        """Distances weigh all features alike."""
        return torch.ones_like(self.origin)

    def value(self, points: Tensor) -> Tensor:
        return self._class_logits(points)

    def mix_and_gradient(
        self, points: Tensor, mix: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        weights = self.weights.to(dtype)
        affinities = centre(points, self.origin, dtype) @ weights.T + self.piece_offsets.to(dtype)
        logits = self._by_class(affinities, "amax")
        is_nearest = affinities == logits[:, self.classes]
        indices = torch.arange(self.n_terms, device=self.device)
        nearest = self._by_class(is_nearest * indices, "amax")
        return (mix * logits).sum(dim=1), _weighted_sums(weights, nearest, mix.to(dtype)).double()

    def certified_radius(self, points: Tensor) -> Tensor:
        return self.radius_in(NORMS["l2"], points)

    def radius_in(self, norm: Norm, points: Tensor) -> Tensor:
        return self._rival_radii(norm, points).amin(dim=1)

    def rival_radii(self, points: Tensor) -> Tensor:
        """The winner's own is infinite."""
        return self._rival_radii(NORMS["l2"], points)

    def reordered(self, classes: ArrayLike) -> Self:
        return replace(self, **self._arrays_of(classes))

    def between(self, first: int, second: int) -> "PrototypeExpansion":
        """The margin of one class over another."""
        return PrototypeExpansion(**self._arrays_of([second, first]), bias=0.0)

    def scaled(self, factor: float) -> Self:
        """The logits, times a positive `factor`."""
        return replace(self, weights=self.weights * factor, offsets=self.offsets * factor)

    @property
    def piece_offsets(self) -> Tensor:
        """The offsets with which the prototype of highest affinity gives the decision."""
        return self.offsets

    def affinity_bounds(self, points: Tensor, reach: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
        """Two (n_points, n_prototypes): the affinities, less and plus what rounding may do to them.

        That covers the rounding at any point within an ℓ₂ `reach` too.
        """
        centred = points - self.origin
        affinities = torch.addmm(self.piece_offsets, centred, self.weights.T)
        of_offsets = self._roundings * (self.offsets.abs() + self.piece_offsets.abs())
        errors = torch.addr(of_offsets, centred.norm(dim=1) + reach, self._slope_errors)
        return affinities - errors, affinities.add_(errors)

    def _class_logits(self, points: Tensor) -> Tensor:
        def block_logits(block: Tensor) -> Tensor:
            affinities = torch.addmm(self.offsets, block - self.origin, self.weights.T)
            return self._by_class(affinities, "amax")

        return map_blocks(block_logits, points, self.n_terms)

    def _by_class(self, values: Tensor, reduce: str) -> Tensor:
        """From (n_points, n_prototypes) to (n_points, n_classes)."""
        reduced = values.new_empty(len(values), self.n_classes)
        classes = self.classes.expand_as(values)
        return reduced.scatter_reduce_(1, classes, values, reduce, include_self=False)

    def _arrays_of(self, classes: ArrayLike) -> dict[str, Any]:
        """The arrays with the prototypes of only these classes, which are numbered anew."""
        wanted = torch.as_tensor(classes, device=self.device)
        kept, numbers = (self.classes[:, None] == wanted).nonzero().unbind(dim=1)
        arrays = {name: getattr(self, name)[kept] for name in ("weights", "offsets", "centres")}
        return arrays | {"classes": numbers, "origin": self.origin}

    def _rival_radii(self, norm: Norm, points: Tensor) -> Tensor:
        numbers_per_point = self.n_terms + _N_NEAREST * points.shape[1]
        return map_blocks(partial(self._block_radii, norm), points, numbers_per_point)

    def _block_radii(self, norm: Norm, points: Tensor) -> Tensor:
        lower, upper = self.affinity_bounds(points)
        highest, winners = lower.max(dim=1)
        is_own = self.classes == self.classes[winners, None]
        radii = _radii(highest[:, None] - upper, self._slopes_between(norm)[winners])
        radii.masked_fill_(is_own, math.inf)

        n_nearest = min(_N_NEAREST, self.n_terms)
        rivals = radii.topk(n_nearest, dim=1, largest=False).indices
        own = lower.masked_fill(~is_own, -math.inf).topk(n_nearest, dim=1).indices
        own = torch.where(is_own.gather(1, own), own, winners[:, None])
        leads = lower.gather(1, own)[:, None] - upper.gather(1, rivals)[..., None]
        shares = _best_shares(leads, self._products(own, rivals))

        means = _weighted_sums(self.weights, own[:, None].expand_as(shares), shares)
        slopes = torch.linalg.vector_norm(means - self.weights[rivals], norm.dual_order, dim=2)
        errors = self._slope_errors * norm.l2_factor(points.shape[1])
        slopes += (shares * errors[own][:, None]).sum(dim=2) + errors[rivals]
        radii.scatter_reduce_(1, rivals, _radii((shares * leads).sum(dim=2), slopes), "amax")
        return self._by_class(radii, "amin")

    def _products(self, own: Tensor, rivals: Tensor) -> Tensor:
        """(n_points, n_rivals, n_own, n_own): (wₐ − w_rival)·(w_b − w_rival)."""
        gram = self._gram
        across = gram[rivals[..., None], own[:, None]]
        among_own = gram[own[..., None], own[:, None]][:, None]
        of_rivals = gram[rivals, rivals][..., None, None]
        return among_own - across[..., None] - across[..., None, :] + of_rivals

    def _slopes_between(self, norm: Norm) -> Tensor:
        """(n_prototypes, n_prototypes): the dual norm of each difference of weights, rounded up."""
        if norm not in self._slopes_by_norm:
            if norm.order == 2:  # From the products, in a fraction of the time.
                squares = self._gram.diagonal() * (1 + self._roundings)
                slopes = (squares[:, None] + squares - 2 * self._gram).sqrt()
            else:
                slopes = torch.cdist(self.weights, self.weights, norm.dual_order)
            errors = self._slope_errors * norm.l2_factor(len(self.origin))
            self._slopes_by_norm[norm] = slopes + errors[:, None] + errors
        return self._slopes_by_norm[norm]

    @cached_property
    def _slopes_by_norm(self) -> dict[Norm, Tensor]:
        return {}

    @cached_property
    def _gram(self) -> Tensor:
        return self.weights @ self.weights.T

    @cached_property
    def _slope_errors(self) -> Tensor:
        """(n_prototypes,): how the rounding of each affinity grows with a point's length."""
        return self._roundings * self.weights.norm(dim=1)

    @property
    def _roundings(self) -> float:
        """The relative error of an affinity at two points, and of a mean of such."""
        return 2 * ROUNDING * (self.weights.shape[1] + _N_NEAREST)


@dataclass(frozen=True, eq=False, kw_only=True)
class PrototypeExpansion(Prototypes, Expansion):
    """f(x) = logit₁(x) − logit₀(x) + bias, the one score of two classes."""

    def value(self, points: Tensor) -> Tensor:
        return self._class_logits(points).diff(dim=1)[:, 0] + self.bias

    def value_and_gradient(
        self, points: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        mix = points.new_tensor([-1.0, 1.0]).expand(len(points), -1)
        margin, gradient = Prototypes.mix_and_gradient(self, points, mix, dtype)
        return margin + self.threshold, gradient

    def mix_and_gradient(
        self, points: Tensor, mix: Tensor, dtype: torch.dtype = torch.float32
    ) -> tuple[Tensor, Tensor]:
        return Expansion.mix_and_gradient(self, points, mix, dtype)

    def negated(self) -> Self:
        return replace(self, classes=1 - self.classes, bias=-self.bias, threshold=-self.threshold)

    def reordered(self, classes: ArrayLike) -> Self:
        return Expansion.reordered(self, classes)

    def scaled(self, factor: float) -> Self:
        return replace(super().scaled(factor), bias=self.bias * factor)

    @cached_property
    def piece_offsets(self) -> Tensor:
        return self.offsets + self.classes.double() * (self.bias - self.threshold)


def nearest_prototype(
    prototypes: Tensor, classes: Tensor, origin: Tensor, centres: Tensor
) -> Prototypes:
    """The function whose logits are minus half the squared distances, but for a shared term."""
    weights = prototypes.double()
    arrays: dict[str, Any] = {
        "weights": weights,
        "offsets": -weights.square().sum(dim=1) / 2,
        "classes": classes,
        "origin": origin,
        "centres": centres.float(),
    }
    return PrototypeExpansion(**arrays, bias=0.0) if classes.max() == 1 else Prototypes(**arrays)


def _radii(leads: Tensor, slopes: Tensor) -> Tensor:
    """A lead that is not positive, or NaN, proves nothing."""
    return torch.where(leads > 0, leads / slopes, 0.0)


def _weighted_sums(vectors: Tensor, indices: Tensor, shares: Tensor) -> Tensor:
    """Σ share·vectors[index] along the last axis of `indices` and `shares`."""
    sums = embedding_bag(
        indices.flatten(0, -2), vectors, per_sample_weights=shares.flatten(0, -2), mode="sum"
    )
    return sums.view(*indices.shape[:-1], vectors.shape[1])


def _best_shares(leads: Tensor, products: Tensor) -> Tensor:
    """The weights of the mean whose lead lasts furthest in ℓ₂, along the last axis of `leads`.

    It is greedy coordinate ascent on λ·leads − λᵀ·products·λ/2 for λ ≥ 0, the dual of the shortest
    change that undoes all the leads.
    """
    curvatures = products.diagonal(dim1=-2, dim2=-1).clamp_min(torch.finfo(leads.dtype).tiny)
    multipliers = torch.zeros_like(leads)
    gradients = leads.clone()
    for _ in range(_N_ASCENT_STEPS):
        steps = torch.maximum(gradients / curvatures, -multipliers)
        best = (steps * (2 * gradients - steps * curvatures)).argmax(dim=-1, keepdim=True)
        step = steps.gather(-1, best)
        multipliers.scatter_add_(-1, best, step)
        gradients -= step * products.take_along_dim(best[..., None], dim=-2)[..., 0, :]
    return multipliers / multipliers.sum(dim=-1, keepdim=True)
