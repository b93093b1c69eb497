"""scikit-learn's own conformance checks."""

import pickle

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from tailsafe import learn

ESTIMATORS = [getattr(learn, name)() for name in learn.__all__]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS)
def test_conforms(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "option"),
    [
        (learn.PCA, "svd_solver"),
        (learn.Ridge, "solver"),
        (learn.MedianOfFitsRegressor, "keep_total"),
    ],
)
def test_a_model_pickled_without_an_option_loads_with_its_default(rng, kind, option):
    X = rng.normal(size=(200, 3))
    model = kind().fit(X, X[:, 0])
    expected = model.score(X, X[:, 0])
    delattr(model, option)
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.get_params() == kind().get_params()
    assert np.isclose(loaded.score(X, X[:, 0]), expected)
