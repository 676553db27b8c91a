"""The section `budgets` of params.yaml, and the ablation `solver`."""

import numpy as np
import pytest

from problems import make_problem
from sdulearn import KernelSGDClassifier, SDUClassifier
from sdulearn.core.errors import InputError
from sdulearn.experiments.files import PLAN
from sdulearn.experiments.job import Job
from sdulearn.experiments.params import load_params
from sdulearn.experiments.stages.ablate import objective_value
from sdulearn.experiments.stages.check import check_params, write_plan


def test_a_budget_holds_on_its_data_set_alone(project):
    budget = {"trials": 7, "settings": {"n_passes": 1}, "sweeps": ["ratio"]}
    project.set({"budgets.a9a": budget | {"full_search": ["nsu"]}})
    params = load_params()
    check_params(params)
    within = Job(params, "a9a", "qsg-atsdu")
    outside = Job(params, "digits", "qsg-atsdu")
    assert (within.tune.trials, outside.tune.trials) == (7, 3)
    assert within.tune.most_pairs == params.tune.most_pairs
    assert (within.method.settings["n_passes"], outside.method.settings["n_passes"]) == (1, 3)
    assert list(within.method.ablate) == ["ratio"]
    assert "n_passes" not in Job(params, "a9a", "nsu").method.settings
    assert Job(params, "a9a", "nsu").tune == params.tune


@pytest.mark.parametrize(
    ("budget", "stages"),
    [
        ({"trials": 5}, {"tune"}),
        ({"trials": 5, "full_search": ["qsg-atsdu"]}, set()),
        ({"sweeps": ["ratio"]}, {"ablate"}),
        ({"subsample": {"qsg-atsdu": 0.5}}, {"tune", "train", "ablate"}),
        ({"subsample": {"nsu": 0.5}}, set()),
    ],
)
@pytest.mark.slow
def test_a_changed_budget_reruns_the_stages_that_read_it(project, budget, stages):
    def plans():
        write_plan(load_params())
        return {file.name.partition(".")[0]: file.read_text() for file in PLAN.iterdir()}

    before = plans()
    project.set({"budgets.digits": budget})
    changed = {stage for stage, plan in plans().items() if plan != before[stage]}
    assert changed == stages | {"report"}  # The report reads all of params.yaml.


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("budgets.digit", {}, "Did you mean digits"),
        ("budgets.digits.settings", {"n_pass": 1}, "Did you mean n_passes"),
        ("budgets.digits.settings", {"n_passes": -1}, "budgets.digits.settings: n_passes is -1"),
        ("budgets.digits.sweeps", ["ratios"], "Did you mean ratio"),
        ("budgets.digits.full_search", ["su_sl"], "Did you mean su-sl"),
        ("budgets.digits.subsample", {"sgd_sdu": 0.5}, "Did you mean sgd-sdu"),
        ("methods.qsg-atsdu.ablate", {"solver": ["pair"]}, "ablate.solver: unknown name pair"),
    ],
)
def test_a_fault_is_named(project, key, value, message):
    project.set({key: value})
    with pytest.raises(InputError, match=message):
        check_params(load_params())


def test_a_long_descent_ends_at_the_objective_of_the_exact_minimum():
    problem = make_problem(40, 40)
    shared = {"gamma": 0.1, "alpha": 0.01, "epsilon": 0.3, "prior": 0.7, "random_state": 0}
    models = [
        SDUClassifier(**shared, loss="logistic", tol=1e-9, n_components=len(problem.X)),
        KernelSGDClassifier(**shared, n_steps=300, average=0.1),
        KernelSGDClassifier(**shared, n_steps=2),
    ]
    minimum, long, short = (
        objective_value(problem.fit(model), problem.X, problem.supervision) for model in models
    )
    assert minimum == pytest.approx(models[0].loss_curve_[-1], abs=1e-5)
    assert long == pytest.approx(minimum, abs=1e-3)
    assert long + 0.02 < short < np.log(2)
