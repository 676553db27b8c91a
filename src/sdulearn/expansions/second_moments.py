"""The second moment M₂ of a sum of RBF kernels (see `rbf_bound`), and its lowest eigenvalue."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sdulearn.core.linalg import ROUNDING

# cuSOLVER is reported to fail on more than about 32,000 eigenproblems in one call.
MAX_EIGENPROBLEMS = 4096
# Smaller groups share more zeros, but their matrix products are slow.
_CENTRES_PER_GROUP = 128


@dataclass(frozen=True, kw_only=True)
class _Group:
    """Some centres z, with the entries of zzᵀ that are not 0 in all of them."""

    centres: Tensor
    """(n_centres,): indices."""
    entries: Tensor
    """(n_entries,): indices among the entries that any group has."""
    products: Tensor
    """(n_entries, n_centres)."""


class SecondMoments:
    """Computes M₂ for any weights on these (n_centres, n_features) centres.

    M₂ = S − axᵀ − xaᵀ, where S = Σⱼ wⱼ·k(zⱼ, x)·zⱼzⱼᵀ and a = M₁ + M₀·x/2. S is the dear part.
    One-hot features leave most of each zzᵀ at 0, so centres with the same zeros are grouped, and
    each group computes only the entries of the lower triangle that it needs.

    The methods take (n_points, n_features) `points`, the wⱼ·k(zⱼ, x) as (n_points, n_centres)
    `terms`, and M₀ and M₁ as `value` and `first_moment`.
    """

    def __init__(self, centres: Tensor) -> None:
        is_nonzero = centres != 0
        n_together = is_nonzero.T.double() @ is_nonzero.double()
        self._i, self._j = n_together.tril().nonzero().unbind(dim=1)
        self._is_diagonal = (self._i == self._j).double()
        _, patterns = is_nonzero.unique(dim=0, return_inverse=True)
        grouped = patterns.argsort(stable=True).split(_CENTRES_PER_GROUP)
        self._groups = [self._group(centres, members) for members in grouped]

    def at(self, points: Tensor, terms: Tensor, value: Tensor, first_moment: Tensor) -> Tensor:
        """M₂ at each point, as (n_points, n_features, n_features)."""
        n_points, n_features = points.shape
        entries = self._about_origin(terms).T
        moments = points.new_zeros(n_points, n_features, n_features)
        moments[:, self._i, self._j] = entries
        moments[:, self._j, self._i] = entries
        a = _shift(points, value, first_moment)
        moments.addcmul_(a[:, :, None], points[:, None], value=-1)
        return moments.addcmul_(points[:, :, None], a[:, None], value=-1)

    def norm_and_lowest_eigenvalue(
        self, points: Tensor, terms: Tensor, value: Tensor, first_moment: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Of M₂ at each point."""
        moments = self.at(points, terms, value, first_moment)
        # A far outlier overflows, and eigvalsh would fail for its whole block.
        moments.nan_to_num_(nan=0.0, posinf=0.0, neginf=0.0)
        return torch.linalg.matrix_norm(moments), torch.linalg.eigvalsh(moments)[:, 0]

    def lower_bounds(
        self, points: Tensor, terms: Tensor, value: Tensor, first_moment: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Lower bounds on the same two, which need no matrix for each point.

        The trace and the norm give the mean and the variance of the n eigenvalues, and none of n
        numbers lies over √(n − 1) standard deviations from their mean (Wolkowicz and Styan).
        The rounding of S and a is left to `Margin.second_order`.
        """
        n = points.shape[1]
        a = _shift(points, value, first_moment)
        overlap = (a * points).sum(dim=1)
        lengths = a.norm(dim=1) * points.norm(dim=1)
        about_origin = self._about_origin(terms)
        counts = 2 - self._is_diagonal  # An entry below the diagonal stands above it too.

        # ‖S − H‖² = ‖S‖² − 2⟨S, H⟩ + ‖H‖², for H = axᵀ + xaᵀ.
        own = counts @ about_origin.square()
        cross = counts @ self._symmetric_product(a, points).mul_(about_origin)
        squared_norm = own - 2 * cross + 2 * (lengths.square() + overlap.square())
        error = ROUNDING * (n + 2) ** 2 * (own.sqrt() + 2 * lengths).square()

        mean = (self._is_diagonal @ about_origin - 2 * overlap) / n
        variance = (squared_norm + error) / n - mean.square()
        return (squared_norm - error).clamp_min(0).sqrt(), mean - ((n - 1) * variance).sqrt()

    def _about_origin(self, terms: Tensor) -> Tensor:
        """The entries of S, as (n_entries, n_points), so that each lookup moves whole rows."""
        entries = terms.new_zeros(len(self._i), len(terms))
        for group in self._groups:
            own_terms = terms.gather(1, group.centres.expand(len(terms), -1))
            entries.index_add_(0, group.entries, group.products @ own_terms.T)
        return entries

    def _symmetric_product(self, a: Tensor, x: Tensor) -> Tensor:
        """The same entries of axᵀ + xaᵀ."""
        a = a.T.contiguous()
        x = x.T.contiguous()
        product = a.index_select(0, self._i).mul_(x.index_select(0, self._j))
        return product.addcmul_(x.index_select(0, self._i), a.index_select(0, self._j))

    def _group(self, centres: Tensor, members: Tensor) -> _Group:
        features = centres[members].T.contiguous()
        products = features[self._i] * features[self._j]
        entries = (products != 0).any(dim=1).nonzero()[:, 0]
        return _Group(centres=members, entries=entries, products=products[entries])


def _shift(points: Tensor, value: Tensor, first_moment: Tensor) -> Tensor:
    """The vector a, which moves the moment from the origin to each point."""
    return first_moment + value[:, None] * points / 2
