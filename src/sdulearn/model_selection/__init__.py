"""Tune and score estimators on held-out pairs, with no labels.

scikit-learn's own tools renumber the rows of each fold, after which pairs point at other rows.
These keep the pairs right, and no row is ever on both sides of a fold.
"""

from sdulearn.model_selection.cross_val import cross_val_pair_score
from sdulearn.model_selection.search_cv import PairSearchCV

__all__ = ["PairSearchCV", "cross_val_pair_score"]
