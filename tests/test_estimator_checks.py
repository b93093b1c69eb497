"""scikit-learn's own conformance checks."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from tailsafe import learn

ESTIMATORS = [getattr(learn, name)() for name in learn.__all__]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS)
def test_conforms(estimator, check):
    check(estimator)
