"""um.cov and um.corrcoef beside NumPy."""

import warnings

import numpy as np
import pytest
import torch

import unmoat as um
from array_kinds import each_kind, on_host

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(4, 30)), RANDOM.normal(size=(2, 30))
COUNTS, WEIGHTS = RANDOM.integers(0, 5, 30), RANDOM.random(30)
CONSTANT = np.stack([X[0], np.full(30, 7.0)])

CASES = {
    "plain": ((X,), {}),
    "two": ((X, Y), {"bias": True}),
    "columns": ((X.T, Y.T), {"rowvar": False, "ddof": 3}),
    "columns and a vector": ((X.T, Y[0]), {"rowvar": False}),
    "vector": ((X[0],), {}),
    "vectors": ((X[0], Y[1]), {"rowvar": False}),
    "counts": ((X,), {"fweights": COUNTS}),
    "weights": ((X,), {"aweights": WEIGHTS, "ddof": 2}),
    "both weights": ((X, Y), {"fweights": COUNTS, "aweights": WEIGHTS}),
    "complex": ((X[:2] + 1j * Y, X[2]), {"aweights": WEIGHTS}),
    "integers": ((np.arange(12).reshape(3, 4) ** 2,), {}),
    "one observation": ((X[:, :1],), {}),
    "one observation, biased": ((X[:, :1],), {"bias": True}),
    "no observations": ((X[:, :0],), {}),
    "no variables": ((X[:0],), {}),
    "too few": ((X[:, :3],), {"ddof": 5}),
    "constant": ((CONSTANT,), {}),
    "not a number": ((np.where(X[1, 1] == X, np.nan, X),), {}),
}


def assert_matches(name, arrays, options, convert):
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(np, name)(*arrays, **options)
    options = {k: convert(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    found = getattr(um, name)(*map(convert, arrays), **options)
    found = np.asarray(found) if np.isscalar(found) else on_host(found)
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14, strict=True)


@pytest.mark.parametrize("case", CASES)
def test_they_match_numpy(case, device):
    arrays, options = CASES[case]
    for convert in (
        np.asarray,
        lambda a: torch.tensor(a, device=device),
        lambda a: um.to_device(a, device),
    ):
        assert_matches("cov", arrays, options, convert)
        assert_matches("corrcoef", arrays, {"rowvar": options.get("rowvar", True)}, convert)


def test_they_match_numpy_on_opencl(opencl):
    for case in ("both weights", "complex", "constant"):
        assert_matches("cov", *CASES[case], lambda a: um.to_device(a, opencl))


@each_kind
def test_a_large_mean_costs_no_accuracy(place, convert):
    x = (1e6 + RANDOM.normal(size=(3, 20_000))).astype(np.float32)
    given = convert(x, place)
    found = um.cov(given, fweights=[2] * 20_000)
    assert type(found) is type(given)
    expected = np.cov(x.astype("f8"), fweights=[2] * 20_000).astype("f4")
    np.testing.assert_allclose(on_host(found), expected, atol=1e-6, strict=True)
    np.testing.assert_allclose(on_host(um.corrcoef(given)), np.corrcoef(x.astype("f8")), atol=1e-6)


@pytest.mark.parametrize(
    ("given", "asked", "result"),
    [
        ("float64", "float32", "float32"),
        ("float32", "float64", "float64"),
        ("float64", "complex64", "complex64"),
        ("float16", None, "float16"),
        ("bfloat16", None, "bfloat16"),
        ("bool", None, "float64"),
    ],
)
def test_dtype(given, asked, result):
    x = (X > 0 if given == "bool" else X + (1e9 if given == "float64" else 0)).astype(given)
    found = um.cov(x, dtype=asked)
    assert found.dtype == result
    tolerance = {"float16": 1e-3, "bfloat16": 8e-3}.get(result, 1e-6)
    np.testing.assert_allclose(found.astype("c16"), np.cov(x.astype("f8")), tolerance, 1e-7)


def test_lists():
    assert um.cov([[1, 2, 3], [2, 4, 6]]).tolist() == [[1, 2], [2, 4]]
    assert um.corrcoef([1, 2, 3], [3, 2, 1])[0, 1] == -1


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"m": np.zeros((2, 2, 2))}, ValueError, "two dimensions at most"),
        ({"m": "text"}, TypeError, "m is a str"),
        ({"m": X + 1j, "dtype": "float32"}, ValueError, "imaginary"),
        ({"y": Y[:, :5]}, ValueError, "y has 5 observations"),
        ({"y": torch.zeros(30)}, TypeError, "unlike the values"),
        ({"dtype": "int32"}, ValueError, "float or a complex"),
        ({"ddof": 0.5}, TypeError, "ddof is a float"),
        ({"fweights": WEIGHTS}, ValueError, "whole numbers"),
        ({"aweights": -WEIGHTS}, ValueError, "negative"),
        ({"aweights": WEIGHTS[:5]}, ValueError, "one for each observation"),
        ({"aweights": WEIGHTS.reshape(5, 6)}, ValueError, "real vector"),
    ],
)
def test_refusals(options, error, cause):
    with pytest.raises(error, match=cause):
        um.cov(**{"m": X, **options})
