import os

import pytest
import torch

import unmoat as um
import unmoat.torch
from support import HAS_CUDA

# bitsandbytes is the oracle of many tests. Those of the plug-in turn it on with `plugin`.
os.environ["UNMOAT_BITSANDBYTES"] = "0"
# JAX would otherwise take most of the GPU's memory from PyTorch and the other test processes.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Starting the compiler's pool of processes takes longer than our one small kernel does.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    torch.set_num_threads(max(torch.get_num_threads() // int(workers), 1))


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda") and not HAS_CUDA:
            item.add_marker(pytest.mark.skip(reason="no GPU"))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)][: 1 + HAS_CUDA])
def device(request):
    return request.param


@pytest.fixture
def opencl():
    try:
        um.kernels("linear", "opencl:0")
    except (um.Error, um.UnsupportedError) as error:
        pytest.skip(str(error))
    return "opencl:0"


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def plugin():
    """The plug-in, on and with no calls counted. `plugin.switched(False)` gives the oracle."""
    pytest.importorskip("bitsandbytes")
    from unmoat import _bitsandbytes

    _bitsandbytes.calls.clear()
    _bitsandbytes.declined.clear()
    with _bitsandbytes.switched(True):
        yield _bitsandbytes


@pytest.fixture
def installed():
    from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING

    before = dict(AUTO_QUANTIZER_MAPPING)
    unmoat.torch.install()
    yield
    AUTO_QUANTIZER_MAPPING.update(before)


@pytest.fixture
def wrong_linear(monkeypatch):
    right = um.linear
    monkeypatch.setattr(um, "linear", lambda x, q, kernel: right(x, doubled(q), kernel=kernel))

    def doubled(q):
        is_tensor = torch.is_tensor(q.scales)
        scales = q.scales if is_tensor else q.scales.numpy()
        scales = scales + 1 if q.format == "mxfp4" else scales * 2
        scales = scales if is_tensor else um.to_device(scales, q.scales.device)
        return um.Quantized(q.data, scales, q.shape, q.format)
