"""Matrices for the sparse tests, and the rules for comparing with SciPy."""

import functools

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import torch

import unmoat as um
from array_kinds import on_host
from support import DATA

FORMATS = ["csr", "csc", "coo"]
DTYPES = ["float32", "float64", "complex64", "complex128"]

# Shape, stored entries, the sum of A @ [1, 2, ...], and the sum of |A| @ [1, 2, ...].
PUBLISHED = {
    "494_bus": ((494, 494), 1666, 2195.60284809908, 1.38e08),
    "bcsstk13": ((2003, 2003), 83883, 2.9962305285615e16, 2.76e17),
    "mhd1280b": ((1280, 1280), 22778, 139628.808070948 + 0.000184511299827521j, 1.62e05),
    "plsk1919": ((1919, 1919), 9662, -35686.5723779688, 1.34e06),
    "young1c": ((841, 841), 4089, 8159480.07066158 - 2655103.804j, 1.34e08),
    "cryg2500": ((2500, 2500), 12349, 4047283.61694548, 6.35e08),
    "west0479": ((479, 479), 1910, -325117300.637518, 3.55e08),
    "adder_dcop_05": ((1813, 1813), 11097, 21800.3558724894, 4.66e04),
    "bayer10": ((13436, 13436), 94926, -464340416.629476, 3.02e09),
    "rajat01": ((6833, 6833), 43250, 138636577, 1.39e08),
    "Erdos971": ((472, 472), 2628, 643152, 6.43e05),
    "zenios": ((2873, 2873), 27191, 84670.7570430579, 8.47e04),
    "lp_e226": ((223, 472), 2768, -1035571.37661, 1.27e07),
    "ash219": ((219, 85), 438, 17958, 1.8e04),
    "Ragusa16": ((24, 24), 81, 1395, 1.4e03),
    "full": ((3, 3), 9, 7.663, 7.66),
    "full_symmetric": ((4, 4), 16, 689.799380779266, 690),
    "array_hermitian": ((3, 3), 9, 432 - 4j, 432),
    "array_skew-symmetric": ((3, 3), 6, -132, 418),
    "nist_ex1_more_freeformat": ((5, 5), 8, -346.355, 1.89e03),
}

each_format = pytest.mark.parametrize("format", FORMATS)
each_value_dtype = pytest.mark.parametrize("dtype", DTYPES)
each_published = pytest.mark.parametrize("name", PUBLISHED)


def matrix_path(name):
    path = DATA / "matrices" / f"{name}.mtx"
    if not path.exists():
        pytest.skip(f"{path} is absent; set UNMOAT_TEST_DATA")
    return path


@functools.cache
def _published(name):
    matrix = sp.coo_array(scipy.io.mmread(matrix_path(name), spmatrix=False))
    return matrix if matrix.dtype.kind in "fc" else matrix.astype(float)


def published(name, format="csr"):
    return _published(name).asformat(format, copy=True)


def numbers(shape, dtype="float64", seed=0):
    """Small integers, so that sums are exact in any order, and some cancel."""
    real, imaginary = np.random.default_rng(seed).integers(-3, 4, (2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def untidy(shape, format="csr", dtype="float64", index_dtype="int32", seed=0, entries=None):
    """Unsorted, with duplicates, stored zeros, empty lines and one long line."""
    rng = np.random.default_rng(seed)
    lines, width = shape[::-1] if format == "csc" else shape
    count = (4 * lines if entries is None else entries) if lines and width else 0
    line = (lines * rng.random(count) ** 3).astype(index_dtype) // 2 * 2
    inner = rng.integers(0, max(width, 1), count).astype(index_dtype)
    data = numbers(count, dtype, seed)
    if format == "coo":
        return sp.coo_array((data, (line, inner)), shape=shape)
    pointers = np.searchsorted(np.sort(line), np.arange(lines + 1)).astype(index_dtype)
    return getattr(sp, f"{format}_array")((data, inner, pointers), shape=shape)


def put(array, device):
    """NumPy's on the CPU, and PyTorch's on a GPU."""
    return array if device == "cpu" else torch.tensor(array.copy(order="K"), device=device)


def ours(matrix, device="cpu"):
    place = None if device == "cpu" else torch.device(device)
    return getattr(um.sparse, f"{matrix.format}_array")(matrix, copy=True, device=place)


def arrays_of(matrix):
    indices = matrix.coords if matrix.format == "coo" else (matrix.indptr, matrix.indices)
    return (*indices, matrix.data)


def assert_equal(result, expected):
    result = result if isinstance(result, np.generic) else on_host(result)
    np.testing.assert_array_equal(result, expected, strict=True)


def assert_same_storage(result, expected):
    """Entry for entry, in order."""
    assert (result.format, result.shape, result.dtype) == (
        expected.format,
        expected.shape,
        expected.dtype,
    )
    for got, wanted in zip(arrays_of(result.to_scipy()), arrays_of(expected), strict=True):
        np.testing.assert_array_equal(got, wanted)


def assert_same_entries(result, expected):
    """Stored zeros count; their order, and whether duplicates are yet summed, do not."""
    result, expected = result.copy(), expected.copy()
    result.sum_duplicates()
    expected.sum_duplicates()
    assert_same_storage(result, expected)


def assert_close(result, expected, scale):
    """`scale` is the result of the same operation on magnitudes."""
    if um.sparse.issparse(result):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        excess = (abs(result.to_scipy() - expected) - 1e-12 * scale).data
    else:
        result = result if isinstance(result, np.generic) else on_host(result)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        excess = abs(result - expected) - 1e-12 * scale
    assert np.all(excess <= 1e-12 * np.finfo(float).smallest_normal)  # subnormals have fewer digits
