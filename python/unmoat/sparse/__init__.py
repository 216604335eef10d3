"""Sparse matrices with SciPy's interface, on any device."""

from unmoat.sparse._arrays import coo_array, csc_array, csr_array, sparray
from unmoat.sparse._functions import add, issparse, mmread, sddmm, spgemm, spmm, spmv, tril, triu
from unmoat.sparse._running import PivotError
from unmoat.sparse._solvers import Preconditioner, ic0, ilu0, spsolve_triangular

__all__ = [
    "PivotError",
    "Preconditioner",
    "add",
    "coo_array",
    "csc_array",
    "csr_array",
    "ic0",
    "ilu0",
    "issparse",
    "mmread",
    "sddmm",
    "sparray",
    "spgemm",
    "spmm",
    "spmv",
    "spsolve_triangular",
    "tril",
    "triu",
]
