"""Our matrices and preconditioners in the iterative solvers of SciPy and CuPy."""

import re

import numpy as np
import pytest
import scipy.sparse.linalg as linalg

import unmoat as um
from sparse_support import assert_close, matrix_path, numbers, ours, published, put
from support import ROOT, output_of


def residual(S, x, b):
    return np.linalg.norm(S @ x - b) / np.linalg.norm(b)


def test_ic0_speeds_up_conjugate_gradients(device):
    S, b = published("494_bus"), np.ones(494)
    A, counts = ours(S, device), []
    for M in (None, um.sparse.ic0(A)):
        steps = []
        x, status = linalg.cg(A, b, M=M, rtol=1e-8, callback=steps.append)
        assert status == 0
        assert residual(S, x, b) < 1e-7
        counts.append(len(steps))
    assert counts[1] < counts[0] / 5


@pytest.mark.parametrize("solver", ["gmres", "bicg", "bicgstab"])
def test_ilu0_in_scipys_solvers(solver, device):
    S, b = published("young1c"), numbers(841, "complex128")
    S.setdiag(S.diagonal() - 100j)
    A = ours(S, device)
    x, status = getattr(linalg, solver)(A, b, M=um.sparse.ilu0(A), rtol=1e-9)
    assert status == 0
    assert residual(S, x, b) < 1e-8


def test_least_squares_and_eigenvalues(device):
    S, x = published("ash219"), numbers(85)
    found = linalg.lsqr(ours(S, device), S @ x, atol=1e-12, btol=1e-12)[0]
    np.testing.assert_allclose(found, x, atol=1e-8)
    S = published("Erdos971")
    largest = linalg.eigsh(ours(S, device), 1, which="LA", v0=np.ones(472))[0]
    np.testing.assert_allclose(largest, np.linalg.eigvalsh(S.toarray())[-1], rtol=1e-10)


@pytest.mark.parametrize("trans", ["N", "T", "H"])
def test_a_complete_factorisation_solves_exactly(trans, device):
    D = numbers((9, 9), "complex128") + 0.5 + 30 * np.eye(9)
    b = numbers((9, 2), "complex128", 1)
    expected = np.linalg.solve({"N": D, "T": D.T, "H": D.conj().T}[trans], b)
    M = um.sparse.ilu0(put(D, device))
    assert_close(M.solve(put(b, device), trans), expected, abs(expected).max())


@pytest.mark.cuda
@pytest.mark.parametrize(("solver", "factorise"), [("cg", "ic0"), ("gmres", "ilu0")])
@pytest.mark.parametrize("owner", ["cupy", "own"])
def test_cupys_solvers(solver, factorise, owner):
    cupy = pytest.importorskip("cupy")
    solve = getattr(pytest.importorskip("cupyx.scipy.sparse.linalg"), solver)
    S, b = published("494_bus"), np.ones(494)
    A = um.sparse.csr_array(S, device=cupy.cuda.Device(0) if owner == "cupy" else "cuda:0")
    options = {"restart": 150} if solver == "gmres" else {}
    x, status = solve(A, cupy.asarray(b), M=getattr(um.sparse, factorise)(A), **options)
    assert status == 0
    assert residual(S, x.get(), b) < 1e-4


def check_the_example(device):
    arguments = matrix_path("494_bus"), "--device", device, "--pages", 2000
    output = output_of(ROOT / "examples/sparse_solve.py", *arguments)
    assert float(re.search(r"IC\(0\): \d+ steps, residual (\S+)", output)[1]) < 1e-7
    assert float(re.search(r"ranks sum to (\S+),", output)[1]) == pytest.approx(1)
    assert float(re.search(r"off by (\S+)", output)[1]) < 1e-8


def test_the_example(device):
    check_the_example(device)


def test_the_example_on_opencl(opencl):
    check_the_example(opencl)
