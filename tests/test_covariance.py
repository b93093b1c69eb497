import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition

from tailsafe.kernels.dealing import members
from tailsafe.learn import PCA, Covariance


def student(rng, df, shape):
    """Multivariate t with the identity as its covariance."""
    return rng.normal(size=shape) / np.sqrt(rng.chisquare(df, (shape[0], 1)) / (df - 2))


@pytest.mark.parametrize("centred", [True, False])
def test_select_and_its_low_rank_estimate_are_as_published(rng, centred):
    X = student(rng, 4, (900, 5)) * [9, 6, 1, 1, 1] + 0.3
    groups = [X[g] - (0 if centred else X[g].mean(axis=0)) for g in members(0, 900, 9, 0)]
    matrices = [g.T @ g / len(g) for g in groups]
    radii = [sorted(np.linalg.norm(a - b, 2) for b in matrices)[4] for a in matrices]
    winner = matrices[np.argmin(radii)]
    options = {"method": "select", "n_groups": 9, "assume_centered": centred}
    assert np.allclose(Covariance(**options).fit(X).covariance_, winner)
    low_rank = Covariance(threshold=5, **options).fit(X).covariance_
    assert np.allclose(np.linalg.eigvalsh(low_rank), (np.linalg.eigvalsh(winner) - 5).clip(0))
    assert Covariance(threshold="auto", **options).fit(X).threshold_ == pytest.approx(
        3 * min(radii)
    )


def test_the_automatic_threshold_finds_the_rank(rng):
    X = student(rng, 5, (5000, 3)) @ rng.normal(size=(3, 20)) + 0.3 * rng.normal(size=(5000, 20))
    assert np.linalg.matrix_rank(Covariance(threshold="auto").fit(X).covariance_) == 3


@pytest.mark.parametrize("shape", [(2000, 10), (100, 10), (3000, 60), (30, 100)])
def test_clean_data_give_the_sample_covariance(rng, shape):
    X = rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1])) + 1e6
    model = Covariance().fit(X)
    assert np.allclose(model.covariance_, np.cov(X.T, ddof=0))
    assert np.allclose(model.location_, X.mean(axis=0))


@pytest.mark.parametrize("method", ["refit", "geometric-median", "select"])
def test_constant_rows_give_zero(method):
    assert not Covariance(method=method).fit(np.full((200, 3), 0.1)).covariance_.any()


def test_mostly_tied_rows_and_rare_columns_keep_their_variance(rng):
    tied = np.zeros((2000, 3))
    tied[:20] = rng.normal(size=(20, 3))
    rare = np.c_[rng.normal(size=2000), np.arange(2000) < 3]
    for X in tied, rare:
        assert np.allclose(
            Covariance().fit(X).covariance_.diagonal(), X.var(axis=0), rtol=0.15, atol=0
        )


@pytest.mark.parametrize("size", [1e3, 1e12, 1e200])
@pytest.mark.parametrize(
    ("shape", "outliers"), [((2000, 10), 0), ((3000, 60), 0), ((200, 20), 0), ((2000, 10), 20)]
)
def test_wild_rows(rng, size, shape, outliers):
    X, count = rng.normal(size=shape), outliers or 5
    clean = np.linalg.norm(np.cov(X.T) - np.eye(shape[1]), 2)
    X[:count] *= size
    model = Covariance(outliers=outliers).fit(X)
    assert np.linalg.norm(model.covariance_ - np.eye(shape[1]), 2) < 3 * clean
    assert sorted(model.discounted_rows_) == list(range(count))


def test_heavy_tails_give_smaller_worst_errors(rng):
    samples = [student(rng, 3, (2000, 10)) for _ in range(200)]
    errors = [
        [np.linalg.norm(C - np.eye(10), 2) for C in (Covariance().fit(X).covariance_, np.cov(X.T))]
        for X in samples
    ]
    ours, theirs = np.quantile(errors, 0.99, axis=0)
    assert ours <= 0.5 * theirs


@pytest.mark.parametrize("shape", [(500, 8), (20, 60)])
@pytest.mark.parametrize("options", [{"n_components": 3, "whiten": True}, {"n_components": 0.8}])
def test_pca_matches_scikit_learn_on_clean_data(rng, shape, options):
    X = rng.normal(size=shape) * np.linspace(1, 3, shape[1]) + 5
    ours, theirs = PCA(**options).fit(X), decomposition.PCA(svd_solver="full", **options).fit(X)
    for name in (
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "noise_variance_",
        "mean_",
    ):
        assert np.allclose(getattr(ours, name), getattr(theirs, name)), name
    assert np.allclose(ours.transform(sparse.csr_array(X)), theirs.transform(X))
    assert np.allclose(
        ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X))
    )


@pytest.mark.parametrize("shape", [(2000, 8), (60, 200)])
def test_a_wild_row_is_not_a_component(rng, shape):
    X = rng.normal(size=shape)
    X[:, 2] *= 20
    X[0, 5] = 1e12
    components = PCA().fit(X).components_
    assert components[0, 2] > 0.98
    assert np.allclose(components @ components.T, np.eye(min(shape)))


def test_pca_of_large_sparse_data(rng):
    X = rng.normal(size=(1500, 300)) * (rng.random((1500, 300)) < 0.05) * np.linspace(1, 4, 300)
    ours, theirs = PCA(3).fit(sparse.csr_array(X)), decomposition.PCA(3, svd_solver="full").fit(X)
    for name in ("components_", "explained_variance_ratio_", "noise_variance_", "mean_"):
        assert np.allclose(getattr(ours, name), getattr(theirs, name)), name
    X[0, 0] = 1e9
    dirty = PCA(3).fit(sparse.csr_array(X))
    assert list(dirty.discounted_rows_) == [0]
    assert np.allclose(dirty.explained_variance_, ours.explained_variance_, rtol=0.01)


def test_one_wild_cell_in_a_rare_or_a_small_column(rng):
    rare = np.c_[rng.normal(size=(2000, 2)), np.arange(2000) % 499 == 7]
    small = rng.normal(size=(150, 5)) * [5e4, 1, 1, 1, 1]
    for X in rare, small:
        X[3, 2] = 9999
        assert list(Covariance().fit(X).discounted_rows_) == [3]


def test_pca_of_sparse_counts(rng):
    X = rng.integers(0, 256, (500, 300), np.uint8) * (rng.random((500, 300)) < 0.05)
    expected = decomposition.PCA(3, svd_solver="full").fit(X).explained_variance_ratio_
    assert np.allclose(PCA(3).fit(sparse.csr_array(X)).explained_variance_ratio_, expected)


def test_a_few_real_large_rows_keep_most_of_their_variance(rng):
    samples = [rng.lognormal(0, 1.5, (2000, 3)) for _ in range(100)]
    kept = [Covariance().fit(X).covariance_.trace() / X.var(axis=0).sum() for X in samples]
    assert np.median(kept) > 0.85


@pytest.mark.parametrize("shape", [(1500, 30), (1500, 300), (200, 300)])
def test_storage_never_changes_the_components(rng, shape):
    X = rng.standard_t(1.5, shape) * (rng.random(shape) < 0.1)
    dense, scattered = PCA(3).fit(X), PCA(3).fit(sparse.csr_array(X))
    assert len(dense.discounted_rows_) > 0
    assert list(dense.discounted_rows_) == list(scattered.discounted_rows_)
    assert np.allclose(dense.explained_variance_, scattered.explained_variance_)


def test_pca_keeps_small_variances_beside_huge_ones(rng):
    X = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4)) * [1, 1e8, 1, 1e4]
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2 / 499
    assert PCA().fit(X).explained_variance_ == pytest.approx(expected, rel=1e-5)


def test_whitening_low_rank_data_does_not_blow_up_rounding(rng):
    X = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 6))
    spreads = PCA(whiten=True).fit_transform(X).std(axis=0, ddof=1)
    assert spreads == pytest.approx([1, 1, 0, 0, 0, 0], abs=1e-6)


def test_pca_scores_as_scikit_learn_does(rng):
    X = rng.normal(size=(500, 5)) * [1, 2, 3, 4, 5]
    ours, theirs = (kind(2, svd_solver="full").fit(X) for kind in (PCA, decomposition.PCA))
    assert ours.score(X) == pytest.approx(theirs.score(X))


def test_a_numpy_count_of_components_keeps_a_sparse_matrix_sparse(rng, monkeypatch):
    X = sparse.random_array((100, 300), density=0.05, format="csr", rng=rng)
    expected = PCA(2).fit(X).components_
    monkeypatch.delattr("tailsafe.learn.pca.wide_spectrum")
    assert PCA(np.int64(2)).fit(X).components_ == pytest.approx(expected)
