import pytest

import sdulearn


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in sdulearn.__all__
        if name.endswith("Classifier") and name != "TableClassifier"
    ],
)
@pytest.mark.slow
def test_the_defaults_learn(name, problem):
    model = getattr(sdulearn, name)(random_state=0)
    assert problem.accuracy(problem.fit(model)) > 0.9
