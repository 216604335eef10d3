"""What the adapter relies on in cupyx.distributed, as it is where NCCL is missing."""

import os
import sys
import warnings
from types import SimpleNamespace

try:
    from mpi4py import MPI
except ImportError:
    MPI = None

warnings.warn("\nnccl library could not be loaded.", stacklevel=1)

_init = _nccl_comm = sys.modules[__name__]
_mpi_available = MPI is not None
nccl = SimpleNamespace(available=False)


class NCCLBackend:
    def __init__(self, n_devices, rank, host="127.0.0.1", port=13333, use_mpi=False):
        raise RuntimeError("the vendor's library was called")

    def __getattr__(self, name):
        """Unlike CuPy's, these methods have no defaults, and `stream` is left out."""
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments: self._dispatch_arg_type(name, (*arguments, None))

    def barrier(self):
        assert not self._use_mpi
        self._store_proxy.barrier()

    def stop(self):
        self._store.stop()


def init_process_group(n_devices, rank, *, use_mpi=False):
    if not nccl.available:
        raise RuntimeError("NCCL is not available")
    port = int(os.environ["CUPYX_DISTRIBUTED_PORT"])
    return NCCLBackend(n_devices, rank, "127.0.0.1", port, use_mpi)
