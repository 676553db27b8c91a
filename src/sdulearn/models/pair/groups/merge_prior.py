"""The chance that a group is part of a larger one, before any answer compares the two.

A group's *territory* is the nodes that are believed to be of it. A surplus group mostly has a small
one, which is far from all others, and yet least far from the rest of its class. So territories are
measured by z-scores, and not in rows or in cosines, whose scales differ from table to table.
"""

import numpy as np
from sklearn.preprocessing import normalize

from sdulearn.core.types import Float32s, Floats, Indices, Positions
from sdulearn.models.pair.groups.row_map import RowMap

# A conditional logit, fitted to the groups of three sets of texts, each weighted by its territory.
# The log-odds of being part of a group grow with the cosine of their members, and with how far that
# of their territories stands out.
_PER_COSINE = 8.0
_PER_Z_OF_NEARNESS = 1.35
# Those of being a class grow with the size of the territory, and with the number of groups.
_PER_Z_OF_SIZE = 3.1
_PER_LOG_COUNT = 2.75
_INTERCEPT = -3.7
# The fit saw hardly fewer groups. Carried further, it would merge two classes on one wrong "yes".
_MIN_COUNT = 10
# Added to the standard deviations, so that slight differences give no large z-scores.
_MIN_SD_OF_NEARNESS = 0.01
_MIN_SD_OF_SIZE = 0.1
# Under this share of the mean territory, a group is mostly a few odd rows. Among uneven classes its
# z-score does not show that, so its odds of being a class fall with the square of its size.
_EXTENT_OF_ODD_ROWS = 0.1
# A class may have several modes. So any group, however large or far, has these odds of being one.
_ODDS_OF_MODE = 0.1


def merge_prior(row_map: RowMap, members: Positions, groups: Indices, believed: Indices) -> Floats:
    """(n_groups, n_groups + 1): log-odds, that each is part of each larger one, or else a class.

    `groups` are those of the `members`, and `believed` those of all the nodes.
    """
    sizes = np.bincount(groups)
    n_groups = len(sizes)
    territories = np.bincount(believed, minlength=n_groups)
    ranks = np.lexsort((sizes, territories)).argsort()
    is_smaller = ranks[:, None] < ranks

    cosines = _cosines_of_means(row_map.points[members], groups, n_groups)
    nearness = _cosines_of_means(row_map.components, believed, n_groups)
    is_other = ~np.eye(n_groups, dtype=bool)
    nearness -= nearness.mean(axis=1, where=is_other, keepdims=True)
    nearness /= nearness.std(axis=1, where=is_other, keepdims=True) + _MIN_SD_OF_NEARNESS
    of_parts = _PER_COSINE * cosines + _PER_Z_OF_NEARNESS * nearness

    extents = territories.clip(min=1) / territories.mean()
    z_scores = (extents - 1) / (extents.std() + _MIN_SD_OF_SIZE)
    log_count = np.log(max(n_groups, _MIN_COUNT))
    of_class = _PER_Z_OF_SIZE * z_scores + _PER_LOG_COUNT * log_count + _INTERCEPT
    of_class += 2 * np.log(extents / _EXTENT_OF_ODD_ROWS).clip(max=0)

    of_parts = np.logaddexp(of_parts, of_class[:, None] + np.log(_ODDS_OF_MODE / n_groups))
    return np.column_stack([np.where(is_smaller, of_parts, -np.inf), of_class])


def _cosines_of_means(points: Float32s, groups: Indices, n_groups: int) -> Float32s:
    """(n_groups, n_groups)."""
    means = normalize(np.eye(n_groups, dtype=np.float32)[groups].T @ points)
    return means @ means.T
