"""Attacks that try to flip a model's predictions with small changes to the rows.

Each takes a fitted sdulearn model, a binary linear model of scikit-learn or an estimator with
`to_torch()`, and the rows' true labels. It lowers the margin: y·f(x), or with many classes the lead
of a row's class over its worst rival. So the scale of the scores does not matter. It returns the
moved rows as a float64 array. No row moves by more than `epsilon`, and nothing is clipped unless
`bounds` is given.
"""

from sdulearn.attacks.gradient import carlini_wagner, fgsm, pgd

__all__ = ["carlini_wagner", "fgsm", "pgd"]
