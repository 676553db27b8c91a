import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from sdulearn.models.pair.clusterings import merge_clusters


def test_without_evidence_merging_is_wards_method():
    points = np.random.default_rng(0).normal(size=(40, 3))
    merged = merge_clusters(np.arange(40), points - points.mean(axis=0), np.zeros((40, 40)), 5)
    assert adjusted_rand_score(merged, AgglomerativeClustering(5).fit_predict(points)) == 1


def test_evidence_joins_clusters_that_lie_far_apart():
    points = np.array([[-3.0], [-2.0], [5.0]])
    evidence = np.zeros((3, 3))
    assert merge_clusters(np.arange(3), points, evidence, 2).tolist() == [0, 0, 1]
    evidence[0, 2] = evidence[2, 0] = 1
    assert merge_clusters(np.arange(3), points, evidence, 2).tolist() == [0, 1, 0]
