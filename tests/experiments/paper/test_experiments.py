import numpy as np
import pytest
import torch

from made_up_results import make_params
from sdulearn import KernelSGDClassifier, QSGClassifier
from sdulearn.evaluation.risks import flatten, paper_risk
from sdulearn.experiments.paper import convergence, grid
from sdulearn.experiments.paper.grid import Variant, scores_of_variants
from sdulearn.experiments.stages.experiment import split_digits
from sdulearn.models.paper.objectives import feature_space_radius


def test_batched_fits_give_the_estimators_scores(problem):
    model = QSGClassifier(
        gamma=0.2, epsilon=0.3, prior=0.7, n_steps=20, random_state=3, **grid._STEPS
    )
    variants = [Variant(1e-3, 0.2), Variant(0.1, 0.9)]
    scores = scores_of_variants(model, variants, problem.X, problem.supervision)
    for row, variant in zip(scores, variants, strict=True):
        fitted = problem.fit(model.set_params(**variant._asdict()))
        np.testing.assert_allclose(row, fitted.decision_function(problem.X), atol=1e-3)


def test_the_gradient_norm_matches_autograd(problem):
    model = problem.fit(
        KernelSGDClassifier(gamma=0.2, epsilon=0.3, prior=0.7, n_steps=9, random_state=0)
    )
    X, expansion = torch.tensor(problem.X), model._expansion
    # In the coordinates w = K^½·weights, the Hilbert space's norm is the Euclidean one.
    values, vectors = torch.linalg.eigh(torch.exp(-0.2 * torch.cdist(X, X) ** 2))
    features = vectors * values.clamp_min(0).sqrt()
    centres = torch.cdist(expansion.centres + expansion.origin, X).argmin(dim=1)
    w = (expansion.weights @ features[centres]).requires_grad_()
    rows, weights = flatten(paper_risk(problem.supervision, 0.7, 0.5))
    scores, cut = features[rows] @ w, feature_space_radius(0.2, 0.3) * w.norm()
    losses = torch.nn.functional.softplus(cut - torch.stack([scores, -scores], dim=1))
    ((torch.tensor(weights) * losses).sum() + model.alpha / 2 * w @ w).backward()
    ours = convergence.squared_gradient_norm(model, problem.X, problem.supervision)
    assert ours == pytest.approx(float(w.grad @ w.grad), rel=1e-3)


@pytest.mark.slow
def test_convergence_has_a_norm_for_each_number_of_steps_and_seed(monkeypatch):
    monkeypatch.setattr(convergence, "STEPS", (2, 4, 8))
    params = make_params(seeds=2)
    record = convergence.measure_convergence(params, split_digits(params))
    assert record.steps == [2, 4, 8]
    assert np.shape(record.squared_norms) == (3, 2)
    assert np.min(record.squared_norms) > 0


def test_optuna_gets_a_fiftieth_of_the_grids_fits(monkeypatch):
    monkeypatch.setattr(grid, "POWERS", [0.01, 0.03, 0.1, 0.3])
    params = make_params(seeds=1, methods={"qsg-atsdu": {"settings": {"n_steps": 3}}})
    record = grid.compare_searches(params, split_digits(params))
    (by_grid,) = record.grid
    (by_optuna,) = record.optuna
    assert by_grid.fits == 4 * 4 * 10 * 5
    assert by_optuna.fits == 15
    assert by_grid.settings["gamma"] in grid.POWERS
    assert by_grid.constant == by_optuna.constant == pytest.approx(0.7, abs=0.01)
