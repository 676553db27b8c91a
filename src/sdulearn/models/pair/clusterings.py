"""Several clusterings of the rows for a fit to start from. Most of them read the answers."""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.cluster import kmeans_plusplus
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from sdulearn.core.nystrom import lloyd_round, nearest_centres
from sdulearn.core.types import Floats
from sdulearn.models.pair.scores import matching_order

Clusters = NDArray[np.int64]

# The clusterings see this many of the kernel's principal components, or this many for each class.
_MIN_COMPONENTS = 60
_COMPONENTS_PER_CLASS = 4
# Each merging start begins with this many fine clusters for each class.
_FINE_CLUSTERS_PER_CLASS = (3, 5)
# The log-likelihood that a merge would give up to keep all the variance between clusters.
_VARIANCE_WEIGHT = 200.0
# Fine clusters are impure: two of one class are taken to answer like it only this often.
_PURITY = 0.8
# The rounds of k-means. The fit that follows does the rest.
_N_ROUNDS = 10


def cluster_rows(
    features: Tensor,
    pairs: Tensor,
    answers: Tensor,
    masks: Tensor,
    n_classes: int,
    rng: np.random.Generator,
) -> Tensor:
    """(n_masks, n_clusterings, n_rows), each from the centred `features` and its mask's pairs."""
    axes = torch.linalg.eigh(features.T @ features).eigenvectors.flip(1)
    features = features @ axes[:, : max(_MIN_COMPONENTS, _COMPONENTS_PER_CLASS * n_classes)]
    points = features.double().cpu().numpy()
    unsupervised = _k_means(normalize(features[:, :n_classes]), n_classes, rng)
    fine = [_k_means(features, factor * n_classes, rng) for factor in _FINE_CLUSTERS_PER_CLASS]

    def starts_from(pairs: Tensor, answers: Tensor) -> list[Clusters]:
        starts = [unsupervised]
        for clusters in fine:
            evidence = _evidence_of_one_class(clusters, pairs.cpu().numpy(), answers.cpu().numpy())
            starts.append(merge_clusters(clusters, points, evidence / _VARIANCE_WEIGHT, n_classes))
        return starts

    starts = np.array([starts_from(pairs[mask], answers[mask]) for mask in masks])
    return torch.from_numpy(starts).to(features.device)


def nearest_labelled_class(
    features: Tensor, rows: Tensor, known: Tensor, *, fallback: Tensor
) -> Tensor:
    """(n_masks, n_rows): the class whose labelled `rows` have the nearest mean, by its direction.

    `known` is (n_masks, n_classes, n_labels), one-hot. A class with no label takes the mean of a
    cluster in the (n_masks, n_rows) `fallback`, which the labelled ones leave over.
    """
    classes = []
    for members, clusters in zip(known, fallback, strict=True):
        in_cluster = one_hot(clusters, len(members)).T.to(features)
        spare = (in_cluster @ features)[matching_order(in_cluster[:, rows], members)]
        sums = torch.where(members.any(dim=1, keepdim=True), members @ features[rows], spare)
        classes.append((features @ normalize(sums).T).argmax(dim=1))
    return torch.stack(classes)


def merge_clusters(clusters: Clusters, points: Floats, evidence: Floats, count: int) -> Clusters:
    """Merge clusters greedily down to `count`, by Ward's criterion less the `evidence` for a merge.

    `clusters` is (n_rows,), `points` are centred, and `evidence` is (n_clusters, n_clusters), in
    shares of the points' variance.
    """
    members = np.eye(len(evidence))[clusters]
    sizes = members.sum(axis=0)
    sums = members.T @ points
    products = sums @ sums.T
    total_variance = np.square(points).sum() + np.finfo(float).tiny
    evidence = evidence.copy()
    while np.count_nonzero(sizes) > count:
        alive = np.flatnonzero(sizes)
        of_means = products[np.ix_(alive, alive)] / np.outer(sizes[alive], sizes[alive])
        distances = of_means.diagonal() + of_means.diagonal()[:, None] - 2 * of_means
        lost_variance = distances / (1 / sizes[alive] + 1 / sizes[alive, None])
        costs = lost_variance / total_variance - evidence[np.ix_(alive, alive)]
        np.fill_diagonal(costs, np.inf)
        kept, dropped = alive[list(np.unravel_index(costs.argmin(), costs.shape))]
        for totals in (sizes, products, products.T, evidence, evidence.T):
            totals[kept] += totals[dropped]
        sizes[dropped] = 0
        clusters = np.where(clusters == dropped, kept, clusters)
    return np.unique(clusters, return_inverse=True)[1]


def _evidence_of_one_class(clusters: Clusters, pairs: Clusters, answers: Floats) -> Floats:
    """For each two clusters, the log-likelihood ratio of one class against two, by their pairs."""
    yes_if_two = (1 - _PURITY) * max(int(np.sum(answers > 0)), 1) / len(answers)
    ratios = np.where(answers > 0, _PURITY / yes_if_two, (1 - _PURITY) / (1 - yes_if_two))
    evidence = np.zeros((clusters.max() + 1,) * 2)
    np.add.at(evidence, tuple(clusters[pairs].T), np.log(ratios))
    return evidence + evidence.T


def _k_means(points: Tensor, count: int, rng: np.random.Generator) -> Clusters:
    """The cluster of each point, from Lloyd's rounds after a k-means++ seeding."""
    seed = int(rng.integers(2**31))
    _, seeds = kmeans_plusplus(points.cpu().numpy(), min(count, len(points)), random_state=seed)
    centres = points[seeds.astype(np.int64)]
    for _ in range(_N_ROUNDS):
        centres = lloyd_round([points], centres)
    return nearest_centres(points, centres).cpu().numpy()
