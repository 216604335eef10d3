"""Arrays of ROCm and XPU builds, with the frameworks' flags faked, and arrays on OpenCL."""

import argparse
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import unmoat as um
import unmoat.torch
from support import TOLERANCE, each_nesting
from unmoat import _devices, _frameworks, _native
from unmoat._cli.machine import choose_device
from unmoat._frameworks import torch as torch_framework

each_vendor = pytest.mark.parametrize("backend", ["cuda", "hip"])


def import_afresh(name):
    return runpy.run_path(f"{_frameworks.__path__[0]}/{name}.py")


def launch_of(framework, array):
    """The device and the stream that an operation on `array` is given."""
    calls = []
    view = framework.view(array, "x")
    framework.run(lambda *arguments: calls.append(arguments), (view,), array, view[1], None)
    ((view, stream, *_),) = calls
    return _devices.label(view[1]), stream


@each_vendor
def test_pytorch_tensors_go_to_its_vendor_on_the_current_stream(monkeypatch, backend):
    monkeypatch.setattr(torch.version, "hip", "7.14.0" if backend == "hip" else None)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda i: 70 + i, raising=False)
    tensor = SimpleNamespace(dtype=torch.float16, is_cuda=True, layout=torch.strided, shape=(4,))
    tensor.get_device, tensor.data_ptr, tensor.stride = lambda: 1, lambda: 4096, lambda: (1,)
    assert launch_of(import_afresh("torch")["FRAMEWORK"], tensor) == (f"{backend}:1", 71)


@each_vendor
def test_cupy_arrays_go_to_its_vendor_on_the_current_stream(monkeypatch, backend):
    cuda = SimpleNamespace(
        runtime=SimpleNamespace(is_hip=backend == "hip"),
        get_current_stream=lambda index: SimpleNamespace(ptr=70 + index),
    )
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    array = SimpleNamespace(dtype=np.dtype("float16"), shape=(4,), strides=(2,), itemsize=2)
    array.device, array.data = SimpleNamespace(id=1), SimpleNamespace(ptr=4096)
    assert launch_of(import_afresh("cupy")["FRAMEWORK"], array) == (f"{backend}:1", 71)


@pytest.mark.parametrize(
    ("platform", "version", "label"),
    [
        ("gpu", "PJRT C API\ncuda 12080", "cuda:1"),
        ("gpu", "PJRT C API\nrocm 60443482", "hip:1"),
        ("rocm", "PJRT C API", "hip:1"),
    ],
)
def test_jax_arrays_go_to_its_vendor(platform, version, label):
    pytest.importorskip("jax")
    client = SimpleNamespace(platform_version=version)
    device = SimpleNamespace(platform=platform, client=client, local_hardware_id=1)
    array = SimpleNamespace(dtype=np.dtype("float16"), shape=(0,), size=0, devices=lambda: [device])
    assert _devices.label(import_afresh("jax")["FRAMEWORK"].view(array, "x")[1]) == label


@pytest.fixture
def rocm_pytorch(monkeypatch):
    """Returns the devices that the library is asked to describe."""
    described = []
    monkeypatch.setattr(torch_framework, "GPU", _devices.HIP)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.backends.cuda, "enable_cudnn_sdp", lambda enabled: None)
    monkeypatch.setattr(_native, "device_describe", described.append)
    return described


def chosen(device):
    return choose_device(argparse.Namespace(device=device, threads=None))


@pytest.mark.parametrize(("given", "index"), [(None, 0), ("cuda:1", 1), ("hip:1", 1)])
def test_commands_use_hip_under_pytorchs_name_for_it(rocm_pytorch, given, index):
    device = chosen(given)
    assert device == torch.device("cuda", index)
    assert rocm_pytorch == [(_devices.HIP, index)]
    assert _devices.label(_devices.parse(device)) == f"hip:{index}"  # as the benchmarks ask


def test_commands_say_why_they_fall_back_to_the_cpu(rocm_pytorch, monkeypatch, capsys):
    def refuse(device):
        raise um.UnsupportedError("no code for gfx803")

    monkeypatch.setattr(_native, "device_describe", refuse)
    assert chosen(None) == torch.device("cpu")
    assert "no code for gfx803" in capsys.readouterr().err


def test_commands_take_only_pytorch_devices(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert chosen(None) == torch.device("cpu")
    with pytest.raises(ValueError, match="cannot use opencl:0"):
        chosen("opencl:0")


def test_xpu_is_refused(tmp_path):
    with FakeTensorMode():
        tensor = torch.empty(64, device="xpu:0")
    for call in (
        lambda: um.quantize(tensor),
        lambda: unmoat.torch.load(tmp_path, "xpu"),
        lambda: chosen("xpu:0"),
    ):
        with pytest.raises(um.UnsupportedError, match=r"Level Zero.*opencl:0"):
            call()


@each_nesting
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_own_arrays_on_opencl(opencl, nested, dtype):
    rng = np.random.default_rng(0)
    w, x, bias = (rng.standard_normal(shape).astype(dtype) for shape in ((40, 128), (3, 128), 40))
    expected = um.quantize(w, nested=nested)
    q = um.quantize(um.to_device(w, opencl), nested=nested)
    assert np.array_equal(q.data.numpy(), expected.data)
    assert np.array_equal(q.scales.numpy(), expected.scales)
    assert np.array_equal(um.dequantize(q).numpy(), um.dequantize(expected))

    y = um.linear(um.to_device(x, opencl), q, um.to_device(bias, opencl))
    assert (y.device, y.shape, y.dtype) == (opencl, (3, 40), x.dtype)
    exact = x.astype(float) @ um.dequantize(expected, "float32").T + bias.astype(float)
    error = np.linalg.norm(y.numpy().astype(float) - exact) / np.linalg.norm(exact)
    assert error <= TOLERANCE[getattr(torch, dtype)]


def test_opencl_takes_empty_arrays_and_refuses_bad_ones(opencl):
    q = um.to_device(um.quantize(np.ones((4, 64), np.float32)), opencl)
    assert um.linear(um.to_device(np.ones((0, 64), np.float32), opencl), q).numpy().shape == (0, 4)
    with pytest.raises(ValueError, match="opencl:0"):
        um.linear(np.ones((1, 64), np.float32), q)
    with pytest.raises(ValueError, match="NaN or an infinity"):
        um.quantize(um.to_device(np.array([1, np.inf], np.float32), opencl))
