"""`SurveyTree` as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from svytree import Design, SurveyTree

WEIGHTS_ARE_NOT_REPEATS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A row of weight 2 is one respondent, not two: it counts once in min_leaf and min_split, "
        "and falls in one fold."
    )
}


@parametrize_with_checks(
    [SurveyTree(), SurveyTree(leaf="linear", split="linear", prune=None)],
    expected_failed_checks=lambda tree: WEIGHTS_ARE_NOT_REPEATS if tree.prune else {},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(600), "c": rng.choice(list("abc"), 600)})
    y = (X.x > 0.5) + 2.0 * (X.c == "b") + rng.normal(0, 0.3, 600)
    return X, y, Design(rng.gamma(3, size=600), psu=np.arange(600) // 10)


def test_pipeline_passes_the_design_and_search_finds_a_leaf_size(survey):
    X, y, design = survey
    pipeline = make_pipeline(FunctionTransformer(), SurveyTree())
    pipeline.fit(X, y, surveytree__design=design)
    alone = clone(pipeline[-1]).fit(X, y, design=design)
    np.testing.assert_array_equal(pipeline.predict(X), alone.predict(X))
    search = GridSearchCV(SurveyTree(), {"min_leaf": [10, 300]})
    assert search.fit(X, y, sample_weight=design.weights).best_params_ == {"min_leaf": 10}


def test_pickle_keeps_the_results_and_none_of_the_rows(survey):
    X, y, design = survey
    tree = SurveyTree().fit(X, y, design=design)
    saved = pickle.dumps(tree)
    for private in X.x.to_numpy(), y.to_numpy(), design.weights:
        assert not any(value.tobytes() in saved for value in private)
    restored = pickle.loads(saved)
    np.testing.assert_array_equal(restored.predict(X), tree.predict(X))
    pd.testing.assert_frame_equal(restored.leaves(), tree.leaves())
    pd.testing.assert_frame_equal(restored.cv_table_, tree.cv_table_)


def test_changing_the_data_after_fit_changes_nothing(survey):
    X, y, design = survey
    X, y = X[["x"]].to_numpy(copy=True), y.to_numpy(copy=True)
    tree, untouched = (SurveyTree().fit(X, y, design=design) for _ in range(2))
    expected = untouched.leaves()
    X[:], y[:] = 0, 0
    pd.testing.assert_frame_equal(tree.leaves(), expected)


def test_folds_on_two_threads_give_the_same_table(survey):
    X, y, design = survey
    one, two = (SurveyTree(n_jobs=n_jobs).fit(X, y, design=design) for n_jobs in (None, 2))
    pd.testing.assert_frame_equal(one.cv_table_, two.cv_table_, check_exact=True)
