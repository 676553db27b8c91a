import numpy as np
import torch
from scipy.optimize import rosen, rosen_der

from sdulearn.core.lbfgs import Stopping, lbfgs

STARTS = torch.tensor([[-1.2, 1], [3, -2], [0, 0], [1, 1]], dtype=torch.float64)


def rosenbrock(points):
    columns = points.numpy().T
    return torch.tensor(rosen(columns) + 1), torch.tensor(rosen_der(columns).T)


def test_each_of_a_batch_of_rosenbrock_problems_is_solved():
    minimum = lbfgs(rosenbrock, STARTS, lambda gradient: gradient, Stopping(400, 1e-12))
    assert minimum.converged.all()
    assert (minimum.history.diff(dim=1) <= 0).all()
    np.testing.assert_allclose(minimum.point, 1, atol=1e-4)


def test_convergence_is_reported_for_each_problem():
    minimum = lbfgs(rosenbrock, STARTS, lambda gradient: gradient, Stopping(8, 1e-12))
    assert minimum.converged.tolist() == [False, False, False, True]


def test_an_exact_preconditioner_solves_a_quadratic_in_one_step():
    curvatures = torch.tensor([1e-3, 1e3], dtype=torch.float64)

    def quadratic(points):
        return (curvatures * points**2).sum(dim=1) / 2, curvatures * points

    minimum = lbfgs(quadratic, STARTS, lambda gradient: gradient / curvatures, Stopping(1, 0))
    np.testing.assert_allclose(minimum.point, 0, atol=1e-12)
