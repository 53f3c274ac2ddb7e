import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

from bayestrack.occupancy import ELMClassifier, ELMRegressor

ACTIVATIONS = {
    "tanh": np.tanh,
    "abs": np.abs,
    "relu": lambda z: z * (z > 0),
    "multiquadric": lambda z: np.hypot(1, z),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
}


def sample(n, n_inputs=2):
    X = np.random.default_rng(0).normal(600, 150, (n, n_inputs)).round()
    return X, np.sin(X[:, 0] / 100) + X[:, -1] / 600


def naive_outputs(model, X, targets):
    z = (X - X.mean(0)) / X.std(0) @ model.input_weights_ + model.biases_
    H = ACTIVATIONS[model.activation](z)
    return H @ np.linalg.solve(np.eye(H.shape[1]) / model.C + H.T @ H, H.T @ targets)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [ELMClassifier, ELMRegressor])
def test_it_is_a_scikit_learn_estimator(kind):
    results = check_estimator(kind(100))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("n_neurons", "n_inputs"), [(30, 1), (800, 2), (800, 6)])
def test_it_equals_the_closed_form(activation, n_neurons, n_inputs):
    X, y = sample(1200, n_inputs)
    model = ELMRegressor(n_neurons, activation=activation, C=1.0, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), naive_outputs(model, X, y), atol=1e-6)


def test_the_classifier_takes_the_largest_output_for_signed_targets():
    X, y = sample(300)
    labels = np.array(["few", "many", "none"])[np.digitize(y, [0.5, 1.5])]
    model = ELMClassifier(40, random_state=0).fit(X, labels)
    expected = naive_outputs(model, X, np.where(labels[:, None] == model.classes_, 1, -1))
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-9)
    assert (model.predict(X) == model.classes_[expected.argmax(1)]).all()


def test_weights_are_signed_integers_times_a_scale():
    X, y = sample(100)
    model = ELMRegressor(input_bits=4, output_bits=3, random_state=0).fit(X, y)
    assert set((7 * model.input_weights_).round(9).flat) == set(range(-7, 8))
    assert np.unique(model.input_weights_.T + 0.0, axis=0).shape == (225, 2)
    exact = ELMRegressor(input_bits=4, random_state=0).fit(X, y).output_weights_
    step = np.abs(exact).max() / 3
    np.testing.assert_allclose(model.output_weights_, np.round(exact / step) * step)


@given(st.lists(st.integers(1, 199), unique=True, max_size=4))
def test_partial_fit_equals_fit_wherever_the_rows_are_cut(cuts):
    X, y = sample(200)
    X, labels = np.sort(X, axis=0), (y > 1).astype(int)  # each batch has a scale of its own
    model = ELMClassifier(20, random_state=0)
    for rows in np.split(np.arange(200), sorted(cuts)):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], labels[rows], [0, 1])))
        model.predict(X[:1])
    whole = ELMClassifier(20, random_state=0).fit(X, labels)
    np.testing.assert_allclose(model.output_weights_, whole.output_weights_, atol=1e-10)


def test_partial_fit_keeps_no_rows_of_a_long_stream():
    X, y = sample(100_000)
    model = ELMRegressor(20, C=100.0, random_state=0)
    for rows in np.split(np.arange(len(X)), 10):
        model.partial_fit(X[rows], y[rows])
    assert len(pickle.dumps(model)) < 10_000
    whole = ELMRegressor(20, C=100.0, random_state=0).fit(X, y)
    assert model.score(X, y) == pytest.approx(whole.score(X, y), abs=0.002)


def test_memory_does_not_grow_with_the_rows():
    peaks = []
    for X, y in (sample(65_000), sample(650_000)):
        tracemalloc.start()
        ELMRegressor(50).fit(X, y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    "options",
    [{"activation": "sine"}, {"C": 0}, {"C": 1e300}, {"input_bits": 1}, {"n_neurons": 10**6}],
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ELMRegressor(**{"n_neurons": 200, **options}).fit(*sample(20))


def test_classes_must_be_known_from_the_start():
    with pytest.raises(ValueError, match="first call"):
        ELMClassifier(5).partial_fit([[1.0]], [0])
    model = ELMClassifier(5).partial_fit([[1.0], [2.0]], [0, 1], classes=[0, 1])
    with pytest.raises(ValueError, match="such as 7"):
        model.partial_fit([[3.0]], [7])
    assert model.predict([[1.0]]) in (0, 1)
