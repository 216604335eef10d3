"""Faults that users of other libraries reported. "bnb" is bitsandbytes' issue tracker."""

import pytest
import torch

import unmoat as um
from support import (
    NF4,
    RAMP_BYTES,
    TOLERANCE,
    exact_linear,
    make_layer,
    on_each_kernel,
    relative_error,
    same_bits,
    stored_bytes,
)


def ramp(count, device):
    return (torch.tensor(NF4, device=device) * 2).bfloat16().repeat(count // 16)


def tokens(m, k, device):
    return torch.randn(m, k, device=device, dtype=torch.bfloat16)


@pytest.mark.large
@pytest.mark.parametrize("shape", [(2**31 + 64,), (128, 4096, 4096)], ids=["flat", "experts"])
def test_bnb_2067_codecs_beyond_32_bit_counts(device, shape):
    w = ramp(torch.Size(shape).numel(), device).view(shape)
    q = um.quantize(w)
    del w
    assert q.scales.min() == q.scales.max() == 2
    assert q.data[-8:].tolist() == RAMP_BYTES
    words = q.data.view(torch.int64)
    assert words.min() == words.max()
    q.scales[-1] = 4
    values = um.dequantize(q).flatten()
    assert same_bits(values[-128:], torch.cat([ramp(64, device), ramp(64, device) * 2]))


@pytest.mark.large
@pytest.mark.parametrize("m", [1, 40])
def test_bnb_2067_product_beyond_32_bit_counts(device, m):
    n, k, last = 2**17 + 256, 2**14, 256
    tail = um.quantize(torch.randn(last, k, device=device))
    data = torch.full((n, k // 2), 0x77, dtype=torch.uint8, device=device)  # zeros
    scales = torch.ones(n, k // 64, device=device)
    data[-last:], scales[-last:] = tail.data.view(last, -1), tail.scales.view(last, -1)
    x = tokens(m, k, device)
    y = um.linear(x, um.Quantized(data, scales, (n, k)))
    assert not y[:, :-last].any()
    assert relative_error(y[:, -last:], exact_linear(x, tail)) <= TOLERANCE[x.dtype]


@pytest.mark.cuda
@pytest.mark.parametrize("m", [1, 48, 1024])
@torch.no_grad()
def test_bnb_1308_cuda_graph_on_a_side_stream(m):
    layer, x = make_layer(256, 128, "cuda"), tokens(m, 256, "cuda")
    source = tokens(128, 256, "cuda")

    def work():
        return um.dequantize(um.quantize(source, nested=True, check_finite=False)), layer(x)

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    with torch.cuda.graph(graph, stream=stream):  # fails on any synchronisation
        captured = work()
    x.normal_()
    source.normal_()
    graph.replay()
    assert all(map(same_bits, captured, work()))


@pytest.mark.cuda
def test_bnb_120_cuda_device_other_than_the_current():
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    q, x = um.quantize(tokens(128, 256, "cuda:1")), tokens(4, 256, "cuda:1")
    assert relative_error(um.linear(x, q), exact_linear(x, q)) <= TOLERANCE[x.dtype]
    assert torch.cuda.current_device() == 0
    with pytest.raises(ValueError, match=r"cuda:0.*cuda:1"):
        um.linear(x.to("cuda:0"), q)


@pytest.mark.cuda
@pytest.mark.parametrize("grad", [False, True])
def test_bnb_120_cuda_and_host_tensors_do_not_mix(grad):
    for here, there in (("cpu", "cuda"), ("cuda", "cpu")):
        with torch.set_grad_enabled(grad), pytest.raises(ValueError, match="one device"):
            make_layer(256, 128, here)(tokens(4, 256, there))


def test_bnb_1184_compiles_whole_with_backward(device):
    torch.compiler.reset()
    layer = make_layer(256, 128, device)
    compiled = torch.compile(layer, fullgraph=True)
    for m in (1, 7, 64):
        x, grad = tokens(m, 256, device).requires_grad_(), tokens(m, 128, device)
        outputs = [module(x) for module in (compiled, layer)]
        (x_ours, bias_ours), (x_eager, bias_eager) = (
            torch.autograd.grad(y, (x, layer.bias), grad) for y in outputs
        )
        assert same_bits(*outputs)
        assert same_bits(x_ours, x_eager)
        assert relative_error(bias_ours, bias_eager) <= TOLERANCE[x.dtype]


def test_bnb_2087_fused_nested_product_on_every_kernel(device):
    q, x = um.quantize(tokens(256, 512, device), nested=True), tokens(8, 512, device)
    for kernel, y in on_each_kernel("linear", device, lambda k: um.linear(x, q, kernel=k)).items():
        assert relative_error(y, exact_linear(x, q)) <= TOLERANCE[x.dtype], kernel


@pytest.mark.parametrize("block", [32, 64])
def test_bnb_1885_small_blocks_on_every_kernel(device, block):
    w = ramp(256, device)
    results = on_each_kernel("quantize", device, lambda k: um.quantize(w, block=block, kernel=k))
    for kernel, q in results.items():
        assert q.data.tolist() == RAMP_BYTES * 16, kernel
        assert q.scales.tolist() == [2] * (256 // block), kernel


def test_bnb_1842_small_batches_never_fall_to_the_last_resort(device):
    """How fast they are is for `unmoat bench linear`."""
    names = um.kernels("linear", device)
    if len(names) == 1:
        pytest.skip("this device has no tuned kernel")
    n, k = 14336, 4096
    data = torch.randint(256, (n * k // 2,), dtype=torch.uint8, device=device)
    q = um.Quantized(data, torch.ones(n * k // 64, device=device), (n, k))
    for m in (1, 2, 8, 16, 32):
        um.linear(tokens(m, k, device), q)
        assert um.last_kernel() != names[-1], m


@pytest.mark.parametrize("m", [1, 2])
def test_bnb_1862_a_weight_stored_in_out_is_refused_for_any_rows(device, m):
    q = um.quantize(tokens(64, 192, device))
    with pytest.raises(ValueError, match="must end in 192"):
        um.linear(tokens(m, 64, device), q)


@torch.no_grad()
def test_bnb_2078_a_cpu_call_does_not_repack_the_weight(device):
    layer, x = make_layer(128, 64, "cpu").eval(), tokens(4, 128, "cpu")
    before, expected = (
        stored_bytes(layer.state_dict()),
        exact_linear(x, layer.quantized(), layer.bias),
    )
    assert relative_error(layer(x), expected) <= TOLERANCE[x.dtype]
    assert stored_bytes(layer.state_dict()) == before
    assert relative_error(layer.to(device)(x.to(device)), expected) <= TOLERANCE[x.dtype]
    assert stored_bytes(layer.state_dict()) == before
