"""The sparse matrices of SciPy, CuPy and PyTorch, which share arrays with ours where they can."""

import sys
import warnings
from typing import Any, NamedTuple

from unmoat import _devices
from unmoat._array import Array
from unmoat._frameworks import refuse_gradient
from unmoat.sparse._matrix import FORMATS, INT32_MAX, Matrix
from unmoat.sparse._operands import dtype_of, on_host

_SHARED_GPUS = (_devices.CUDA, _devices.HIP)


class Parts(NamedTuple):
    format: str
    shape: tuple[int, ...]
    outer: Any
    inner: Any
    values: Any


def is_foreign(source: Any) -> bool:
    torch = sys.modules.get("torch")
    if torch and isinstance(source, torch.Tensor):
        return source.layout is not torch.strided
    if not hasattr(source, "format"):  # which spares dense operands the rest
        return False
    modules = (sys.modules.get(name) for name in ("scipy.sparse", "cupyx.scipy.sparse"))
    return any(module and module.issparse(source) for module in modules)


def is_spmatrix(source: Any) -> bool:
    """csr_matrix and its kin, SciPy's or CuPy's, whose `*` is the matrix product."""
    names = {kind.__name__ for kind in type(source).__mro__}
    return "spmatrix" in names and "sparray" not in names


def parts_of(source: Any) -> Parts:
    shape = tuple(source.shape)
    if len(shape) != 2:
        raise ValueError(f"the sparse array has shape {shape}; it must have two dimensions")
    if hasattr(source, "layout"):
        return _parts_of_tensor(source, shape)
    if source.format not in FORMATS:
        source = source.tocsr()
    if source.format == "coo":
        return Parts("coo", shape, source.row, source.col, source.data)
    return Parts(source.format, shape, source.indptr, source.indices, source.data)


def _parts_of_tensor(source: Any, shape: tuple[int, ...]) -> Parts:
    torch = sys.modules["torch"]
    refuse_gradient(source, "the tensor", "unmoat.sparse")
    source = source.detach()
    if source.layout is torch.sparse_csr:
        return Parts("csr", shape, source.crow_indices(), source.col_indices(), source.values())
    if source.layout is torch.sparse_csc:
        return Parts("csc", shape, source.ccol_indices(), source.row_indices(), source.values())
    if source.layout is torch.sparse_coo and source.dense_dim() == 0:
        rows, columns = source._indices()  # indices() takes only coalesced tensors
        return Parts("coo", shape, rows, columns, source._values())
    raise TypeError(
        f"the tensor has layout {source.layout}; it must be CSR, CSC or COO, and not hybrid"
    )


def arguments(format: str, outer: Any, inner: Any, values: Any) -> tuple[Any, ...]:
    return (values, (outer, inner)) if format == "coo" else (values, inner, outer)


def to_scipy(a: Matrix) -> Any:
    import scipy.sparse

    outer, inner, values = map(on_host, a.arrays)
    out = getattr(scipy.sparse, f"{a.format}_array")(
        arguments(a.format, outer, inner, values), shape=a.shape
    )
    if a.format != "coo":  # SciPy copies short views, and so may have shared only some
        out.indptr, out.indices, out.data = outer, inner, values
    return out


class _GpuMemory:
    """Lends an unmoat.Array to PyTorch, which keeps this alive."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.__cuda_array_interface__ = {
            "version": 2,
            "shape": array.shape,
            "typestr": array.dtype.str,
            "data": (array._address if array.nbytes else 0, False),
        }


def to_cupy(a: Matrix) -> Any:
    import cupy
    import cupyx.scipy.sparse as sparse

    def lend(array: Any) -> Any:
        if a.device[0] not in _SHARED_GPUS:
            return cupy.asarray(on_host(array))
        if isinstance(array, Array):
            memory = cupy.cuda.UnownedMemory(array._address, array.nbytes, array, a.device[1])
            return cupy.ndarray(array.shape, array.dtype, cupy.cuda.MemoryPointer(memory, 0))
        return array if isinstance(array, cupy.ndarray) else cupy.from_dlpack(array.detach())

    with cupy.cuda.Device(a.device[1] if a.device[0] in _SHARED_GPUS else None):
        arrays = [lend(array) for array in a.arrays]
        if not all(array.flags.c_contiguous for array in arrays):
            arrays = [array.copy() for array in arrays]
        kind = getattr(sparse, f"{a.format}_array", None) or getattr(sparse, f"{a.format}_matrix")
        out = kind(arguments(a.format, *arrays), shape=a.shape)
        if dtype_of(parts_of(out).inner) == a.index_dtype:
            return out
        if max(a.entries, *a.shape) > INT32_MAX:
            raise ValueError(f"CuPy {cupy.__version__} has only 32-bit indices, and these need 64")
        return out.copy()  # or sorting would move our values, and not our indices


def to_torch(a: Matrix) -> Any:
    import torch
    from torch.utils.dlpack import from_dlpack

    def lend(array: Any) -> Any:
        if isinstance(array, torch.Tensor):
            return array.contiguous()
        if a.device[0] not in _SHARED_GPUS:
            host = on_host(array)
            return torch.from_numpy(host if host.flags.carray else host.copy())
        if isinstance(array, Array):
            return torch.as_tensor(_GpuMemory(array), device=torch.device("cuda", a.device[1]))
        return from_dlpack(array).contiguous()

    outer, inner, values = map(lend, a.arrays)
    options = {"device": values.device, "check_invariants": False}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CS. tensor support is in beta|invariant checks)")
        if a.format == "coo":
            indices = torch.stack((outer, inner)).long()
            return torch.sparse_coo_tensor(indices, values, a.shape, **options)
        layout = torch.sparse_csr if a.format == "csr" else torch.sparse_csc
        return torch.sparse_compressed_tensor(
            outer, inner, values, a.shape, layout=layout, **options
        )
