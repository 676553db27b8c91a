"""The votes of SemiBoost's default base learner, by matrix products."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.extmath import safe_sparse_dot

from sdulearn.backend.arrays import Matrix, blocks
from sdulearn.backend.devices import CPU


def svc_votes(svc: SVC, X: Matrix) -> NDArray[np.int64]:
    """`svc.predict(X)` for an RBF kernel and the classes −1 and +1.

    LIBSVM computes one kernel value at a time, which takes about twenty times as long.
    """
    centres = svc.support_vectors_
    gamma = svc._gamma  # The number that gamma="scale" came to has no public name.
    scores = np.empty(X.shape[0])
    for block in blocks(X.shape[0], 2 * centres.shape[0], CPU):
        kernel = rbf_kernel(X[block].astype(np.float64), centres, gamma=gamma)
        scores[block] = safe_sparse_dot(kernel, svc.dual_coef_.T)[:, 0]
    return np.where(scores + svc.intercept_ >= 0, 1, -1)
