"""Scale a fit's scores, so that its probabilities agree with held-out answers and labels.

The penalty that predicts best seldom gives the right confidence, and clusters have none of their
own. One factor mends that, and changes no prediction and no certified radius.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit

from sdulearn.core.pairs import evenly_spaced
from sdulearn.core.types import Floats, Mask, Positions
from sdulearn.models.pair.cross_fit import CrossFit, ModelsT_co
from sdulearn.models.pair.likelihood import MIN_ERROR_RATE
from sdulearn.models.pair.problem import ENOUGH_HELD_OUT_PAIRS
from sdulearn.models.pair.scores import as_logits

# Gaussian priors, on the logarithm of the factor and on the logit of twice the rate of wrong
# answers. A wrong "no" of its own would excuse any merger of classes, so there is one rate.
_PRIOR_MEANS = np.array([0.0, -3.5])
_PRIOR_SDS = np.array([0.3, 1.5])
_TOLERANCE = 1e-6


def calibrated(fit: CrossFit[ModelsT_co]) -> CrossFit[ModelsT_co]:
    """The fit times its most probable factor. Without folds, nothing tells what that is."""
    if not fit.n_folds:
        return fit
    pairs, answers, labelled, classes = _held_out_terms(fit)
    rows, places = np.unique(np.concatenate([pairs.ravel(), labelled]), return_inverse=True)
    pairs, labelled = places[: pairs.size].reshape(-1, 2), places[pairs.size :]
    logits = as_logits(fit.out_of_fold_scores()[:, rows]).T.double().cpu().numpy()
    offset = float(fit.answer_params[1:, 0].mean()) if len(pairs) else 0.0

    def negative_log_posterior(params: Floats) -> float:
        log_factor, error_logit = params
        log_probabilities = log_softmax(np.exp(log_factor) * logits, axis=1)
        same = np.exp(log_probabilities[pairs].sum(axis=1)).sum(axis=1)
        error_rate = MIN_ERROR_RATE + expit(error_logit) / 2
        log_odds = logit(error_rate + same * (1 - 2 * error_rate)) + offset
        of_pairs = np.logaddexp(0, -answers * log_odds).sum()
        of_labels = -log_probabilities[labelled, classes].sum()
        of_priors = np.square((params - _PRIOR_MEANS) / _PRIOR_SDS).sum() / 2
        return float(of_pairs + of_labels + of_priors)

    best = minimize(negative_log_posterior, _PRIOR_MEANS, method="L-BFGS-B", tol=_TOLERANCE)
    return fit.scaled(float(np.exp(best.x[0])))


def _held_out_terms(fit: CrossFit[ModelsT_co]) -> tuple[Positions, Floats, Positions, Positions]:
    """Enough pairs with their answers, and rows with their classes, by place among the sample's."""
    likelihood = fit.sample.likelihood
    of_pairs, of_labels = np.split(fit.is_out_of_fold.cpu().numpy(), [likelihood.n_pairs])
    pairs, answers = np.empty((0, 2), np.int64), np.empty(0)
    labelled = classes = np.empty(0, np.int64)
    if likelihood.pairs is not None:
        some = evenly_spaced(np.flatnonzero(of_pairs), ENOUGH_HELD_OUT_PAIRS)
        pairs = likelihood.pairs.pairs[some].cpu().numpy()
        answers = likelihood.pairs.answers[some].cpu().numpy()
    if likelihood.labels is not None:
        some = evenly_spaced(np.flatnonzero(of_labels & _has_peers(fit)), ENOUGH_HELD_OUT_PAIRS)
        labelled = likelihood.labels.rows[some].cpu().numpy()
        classes = likelihood.labels.targets[0, :, some].argmax(dim=0).cpu().numpy()
    return pairs, answers, labelled, classes


def _has_peers(fit: CrossFit[ModelsT_co]) -> Mask:
    """(n_labels,): whether a label's fold has left its model another label of that class.

    Otherwise that model cannot know the class, and its miss says nothing of the final one.
    """
    sample = fit.sample
    assert sample.likelihood.labels is not None
    (targets,) = sample.likelihood.labels.targets
    is_seen = sample.training[1 : 1 + fit.n_folds, sample.likelihood.n_pairs :]
    n_peers = is_seen.float() @ targets.T @ targets
    return ((n_peers > 0) | is_seen).all(dim=0).cpu().numpy()
