"""NumPy and SciPy under CuPy's names, so that the adapter can be tested without a GPU."""

import contextlib
import itertools
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

import numpy as np
import scipy.sparse

FUNCTIONS = """
    spmv spmm csrmv csrmm csrmm2 csrgeam csrgeam2 csrgemm csrgemm2 spgemm spsm csrsm2 csrilu02
    csrsort cscsort coosort coo2csr coo2csc csr2coo csc2coo csr2csc csc2csr csr2cscEx2 csc2csrEx2
    sparseToDense csr2dense csc2dense denseToSparse dense2csr dense2csc csr2csr_compress
""".split()  # noqa: SIM905

_BOUND_TO_CUPY = "unmoat.cupy._sparse", "unmoat._frameworks.cupy"


def _vendor(*arguments):
    raise RuntimeError("the vendor's library was called")


def _check_availability(name):
    if name not in FUNCTIONS:
        raise ValueError(f"No available version information specified for {name}")
    return False


def _check_int32_indices(a, function):
    if a.indices.dtype == np.int64:
        raise ValueError(f"{function} does not support int64 indices")


class MatDescriptor:
    def __del__(self):
        pass

    @classmethod
    def create(cls):
        return cls()


def _no_device():
    raise OSError("there is no GPU")


def _modules(version):
    cusparse = {
        **dict.fromkeys([*FUNCTIONS, "csrmvEx" if version < "14" else "spgeam"], _vendor),
        **({} if version < "14" else {"_check_int32_indices": _check_int32_indices}),
        "check_availability": _check_availability,
        "_available_cusparse_version": dict.fromkeys(FUNCTIONS),
        "_cusparse": SimpleNamespace(createMatDescr=itertools.count(1).__next__),
        "MatDescriptor": MatDescriptor,
    }
    arrays = "array", "asarray", "ascontiguousarray", "empty", "ndarray", "ones", "zeros"
    matrices = "csr_matrix", "csc_matrix", "coo_matrix", "issparse", "random"
    return {
        "cupy": {"__version__": version, **{name: getattr(np, name) for name in arrays}},
        "cupy.cuda": {"Device": contextlib.nullcontext},
        "cupy.cuda.runtime": {
            "is_hip": False,
            "getDevice": _no_device,
            "CUDARuntimeError": OSError,
        },
        "cupyx": {"__path__": [str(Path(__file__).with_name("cupyx_stand_in"))]},
        "cupyx.cusparse": cusparse,
        "cupyx.scipy": {},
        "cupyx.scipy.sparse": {name: getattr(scipy.sparse, name) for name in matrices},
        "cupyx.scipy.sparse._csc": {"driver": None},
        "cupyx.scipy.sparse._index": {"_csr_indptr_to_coo_rows": _vendor},
        "cupyx.scipy.sparse.linalg": {},
        "cupyx.scipy.sparse.linalg._eigen": {"_lanczos_fast": lambda *_: lambda a, v: a @ v},
        "cupyx.scipy.sparse.linalg._iterative": {"_make_fast_matvec": _vendor},
    }


@contextlib.contextmanager
def stand_in(version):
    """Afterwards `cupy` and the adapter's modules are again what they were."""
    import unmoat.cupy

    def ours(name):
        return name.split(".")[0] in ("cupy", "cupyx") or name.startswith(_BOUND_TO_CUPY)

    saved = {name: sys.modules.pop(name) for name in list(sys.modules) if ours(name)}
    for name, contents in _modules(version).items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(contents)
        if "." in name:
            parent, child = name.rsplit(".", 1)
            setattr(sys.modules[parent], child, module)
    try:
        with mock.patch.dict(vars(unmoat.cupy)):
            vars(unmoat.cupy).pop("_sparse", None)
            yield
    finally:
        for name in [name for name in sys.modules if ours(name)]:
            del sys.modules[name]
        sys.modules.update(saved)
