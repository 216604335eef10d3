"""Each kind of array comes back as it went in, with the same bits."""

import copy
import pickle

import numpy as np
import pytest

import unmoat as um
from array_kinds import each_kind, kind, on_host, to_cupy, to_jax, to_torch
from support import each_nesting, same_bits


@each_kind
@each_nesting
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_results_are_of_the_kind_given_and_match_pytorch(place, convert, nested, dtype):
    rng = np.random.default_rng(0)
    hosts = [rng.standard_normal(shape).astype(dtype) for shape in ((40, 128), (2, 3, 128), 40)]

    def compute(w, x, bias):
        q = um.quantize(w, nested=nested)
        return q.data, q.scales, um.dequantize(q), um.linear(x, q, bias)

    arrays = [convert(host, place) for host in hosts]
    expected = compute(*(to_torch(host, place) for host in hosts))
    for result, wanted in zip(compute(*arrays), expected, strict=True):
        assert type(result) is type(arrays[0])
        assert getattr(result, "device", None) == getattr(arrays[0], "device", None)
        assert result.shape == wanted.shape
        assert same_bits(to_torch(on_host(result), "cpu"), wanted)


@each_kind
def test_non_finite_input_raises_and_leaves_no_trace(place, convert):
    with pytest.raises(ValueError, match="NaN or an infinity"):
        um.quantize(convert(np.array([1, np.inf], np.float32), place))
    q = um.quantize(convert(np.array([1, -1], np.float32), place))
    assert on_host(q.data).tolist() == [0xF0]


@each_kind
def test_results_do_not_share_memory(place, convert):
    qs = [um.quantize(convert(np.full((), value, np.float32), place)) for value in (1, 2)]
    results = [um.dequantize(q) for q in qs]
    assert [on_host(result).item() for result in results] == [1, 2]


@each_kind
def test_empty_arrays(place, convert):
    q = um.quantize(convert(np.ones((4, 64), np.float32), place))
    assert um.linear(convert(np.ones((0, 64), np.float32), place), q).shape == (0, 4)


@pytest.mark.parametrize(
    ("place", "convert"),
    [kind("numpy", "cpu", lambda host, device: host), kind("cupy", "cuda", to_cupy)],
)
def test_negative_strides(place, convert):
    w = convert(np.random.default_rng(0).standard_normal((8, 64), np.float32), place)
    q = um.quantize(w[::-1, ::-1])
    assert np.array_equal(on_host(q.data), on_host(um.quantize(w[::-1, ::-1].copy()).data))
    assert np.array_equal(on_host(um.linear(w[::-1], q)), on_host(um.linear(w[::-1].copy(), q)))


def test_numpy_fields_that_split_elements_and_read_only_arrays():
    records = np.zeros(100, [("tag", "u1"), ("value", "f4")])
    records["value"] = np.arange(100)
    dense = records["value"].copy()
    dense.flags.writeable = False
    assert np.array_equal(um.quantize(records["value"]).data, um.quantize(dense).data)


def test_numpy_scales_that_split_elements_are_refused():
    records = np.ones(2, [("scale", "f4"), ("tag", "u1")])
    with pytest.raises(ValueError, match="scales has strides"):
        um.Quantized(np.zeros(64, np.uint8), records["scale"], (128,))


def test_jax_tracing_is_refused():
    jax = pytest.importorskip("jax")
    with pytest.raises(TypeError, match=r"being traced.*use unmoat\.jax"):
        jax.jit(lambda w: um.quantize(w).data)(to_jax(np.ones(64, np.float32), "cpu"))


def test_own_arrays_copy_and_pickle_by_value(device):
    host = np.arange(24, dtype=np.float32).reshape(4, 6).T
    array = um.to_device(host, device)
    copies = [copy.copy(array), copy.deepcopy(array), pickle.loads(pickle.dumps(array))]
    del array
    for each in copies:
        assert (each.shape, each.dtype, each.nbytes) == ((6, 4), np.float32, 96)
        assert each.device.startswith(device)
        assert np.array_equal(each.numpy(), host)


def test_a_quantized_tensor_moves_whole(device):
    q = um.quantize(np.linspace(-1, 1, 500).astype("bfloat16"), "fp4", 128, nested=True)
    moved = um.to_device(pickle.loads(pickle.dumps(q)), device)
    assert np.array_equal(um.dequantize(moved).numpy(), um.dequantize(q))


@pytest.mark.cuda
def test_cuda_cupy_calls_use_its_current_stream():
    cupy = pytest.importorskip("cupy")
    q = um.quantize(cupy.ones((64, 64), cupy.float32))
    x = cupy.zeros((1, 64), cupy.float32)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        um.linear(x, q)
        stream.begin_capture()  # a launch on any other stream would not be replayed
        y = um.linear(x, q)
        graph = stream.end_capture()
        x.fill(1)
        graph.launch(stream)
        assert y.get().tolist() == [[64] * 64]
