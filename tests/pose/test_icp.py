import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.transform import Rotation

from bayestrack.pose import PinholeCamera, trimmed_icp
from bayestrack.pose._icp import linearize
from tests.pose.scenes import K, placed


@given(st.integers(0, 2**32 - 1), st.sampled_from([2, 3]))
def test_recovers_a_motion_despite_outliers_in_both_sets(seed, d):
    rng = np.random.default_rng(seed)
    rotation = Rotation.from_rotvec(rng.normal(0, 0.02, 3) * [d - 2, d - 2, 1]).as_matrix()[:d, :d]
    shared, shift = rng.uniform(-1, 1, (60, d)), rng.normal(0, 0.02, d)
    source = np.vstack([shared, rng.uniform(-2, 2, (20, d))])
    target = np.vstack([shared @ rotation.T + shift, rng.uniform(-2, 2, (35, d))])
    result = trimmed_icp(source, target)
    np.testing.assert_allclose(result.transform[:d], np.column_stack([rotation, shift]), atol=1e-6)
    np.testing.assert_array_equal(*result.pairs.T)
    assert len(result.pairs) == 56


def test_untrimmed_it_is_the_least_squares_alignment():
    rng = np.random.default_rng(0)
    source, pose = rng.uniform(-1, 1, (30, 3)), placed()
    target = source @ pose[:3, :3].T + pose[:3, 3] + rng.normal(0, 0.01, source.shape)
    rotation, residual = Rotation.align_vectors(target - target.mean(0), source - source.mean(0))
    result = trimmed_icp(source, target, overlap=1, initial=pose)
    np.testing.assert_allclose(result.transform[:3, :3], rotation.as_matrix(), atol=1e-6)
    assert result.error == pytest.approx(residual / np.sqrt(30))


def test_covariances_weigh_the_pairs():
    source = 10.0 * np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])
    target = source + np.array([[1, 0], [1, 0], [-1, 0], [-1, 0]])
    cov = np.multiply.outer([0.5, 0.5, 2.5, 2.5], np.eye(2))
    result = trimmed_icp(source, target, overlap=1, target_cov=cov)
    assert result.transform[0, 2] == pytest.approx((1 - 1 / 3) / (1 + 1 / 3), abs=1e-4)


def test_the_jacobian_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    camera, step = PinholeCamera(K, [-0.2, 0.1, 0.01, 0.02]), rng.normal(0, 0.4, 6)
    problem = (
        placed((0, 0, 6)),
        rng.normal(size=(5, 3)),
        np.zeros((5, 2)),
        rng.normal(size=(5, 2, 2)),
    )
    numeric = approx_fprime(step, lambda x: linearize(x, *problem, camera._project)[0])
    np.testing.assert_allclose(linearize(step, *problem, camera._project)[1], numeric, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": np.eye(4)}, "must both have shape"),
        ({"target": np.eye(2, 3)}, "three points"),
        ({"overlap": 70}, "overlap"),
        ({"initial": np.eye(3)}, "4x4"),
        ({"source_cov": np.eye(2)}, "source_cov must be a number"),
        ({"target_cov": -1}, "positive definite"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        trimmed_icp(**{"source": np.eye(3), "target": np.eye(3)} | change)
