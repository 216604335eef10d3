"""Faults that users of other libraries reported. "bnb" is bitsandbytes' issue tracker."""

import pytest
import torch

import unmoat as um
from expert_support import MOE_TOLERANCE, exact_moe, random_layer, random_tokens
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
from unmoat._frameworks.torch import FRAMEWORK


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
def test_bnb_1308_an_array_may_die_during_a_capture():
    x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    array = um.to_device(x.cpu().numpy(), "cuda:0")
    with torch.cuda.graph(graph):
        x += 1
        del array
        x += 1
    graph.replay()
    assert x.tolist() == [2] * 4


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


def test_bnb_1849_fused_experts_are_packed(device):
    q = um.quantize(torch.randn(4, 128, 64, device=device))
    assert q.nbytes / (4 * 128 * 64) == 0.5625
    counts, w = [3, 0, 5, 1], um.dequantize(q).double()
    experts = torch.arange(4).repeat_interleave(torch.tensor(counts)).to(device)
    x, grad = tokens(9, 64, device).requires_grad_(), tokens(9, 128, device)
    y = um.grouped_linear(x, experts, q)
    y.backward(grad)
    for ours, source, weights in ((y, x, w.mT), (x.grad, grad, w)):
        loop = [
            rows.double() @ each for rows, each in zip(source.split(counts), weights, strict=True)
        ]
        assert relative_error(ours, torch.cat(loop)) <= TOLERANCE[x.dtype]


def test_transformers_40170_backward_goes_through_packed_experts(device):
    data, scales = (
        torch.full((2, 64, n), v, device=device).byte() for n, v in ((32, 0x22), (2, 127))
    )
    ones = um.Quantized(data, scales, (2, 64, 64), "mxfp4")
    x, experts = (
        tokens(3, 64, device).requires_grad_(),
        torch.tensor([[0], [1], [0]], device=device),
    )
    um.grouped_linear(x, experts, ones).sum().backward()
    assert x.grad.unique().tolist() == [64]

    # Along one direction in the logits and x, against a central difference in float64.
    layer, x = random_layer(device), torch.randn(6, 64, device=device)
    logits = torch.randn(6, 5, device=device)
    leaves = [x.requires_grad_(), logits.requires_grad_()]
    experts, gammas = um.route(logits, 2)
    grads = torch.autograd.grad(um.moe(x, experts, gammas, *layer).sum(), leaves)

    def moved(step):
        x, logits = (
            t.detach().double() + step * g.double() for t, g in zip(leaves, grads, strict=True)
        )
        return float(exact_moe(x, experts, logits.gather(1, experts).softmax(1), *layer).sum())

    slope = sum(float(grad.double().square().sum()) for grad in grads)
    assert (moved(1e-9) - moved(-1e-9)) / 2e-9 == pytest.approx(slope, rel=1e-4)


def experts_of_width_2880(count, device):
    """Every expert has the same codes, which saves time, and scales of its own."""
    weights = []
    for n in (5760, 2880):
        data = torch.randint(256, (n, 1440), dtype=torch.uint8, device=device).repeat(count, 1, 1)
        scales = torch.randint(118, 122, (count, n, 90), dtype=torch.uint8, device=device)
        weights.append(um.Quantized(data, scales, (count, n, 2880), "mxfp4"))
    return weights


def some_experts(q, first, last):
    return um.Quantized(
        q.data[first:last], q.scales[first:last], (last - first, *q.shape[1:]), "mxfp4"
    )


def test_vllm_40301_the_real_shape_runs_packed(device):
    weights = experts_of_width_2880(32, device)
    for count in (1, 128):
        x, experts, gammas = random_tokens(device, torch.bfloat16, count, 32, 2880, top_k=4)
        y, local = um.moe(x, experts, gammas, *weights), torch.zeros(1, 1, dtype=torch.int64)
        expected = sum(
            exact_moe(
                x[-1:], local, gammas[-1:, [j]], *(some_experts(w, e, e + 1) for w in weights)
            )
            for j, e in enumerate(experts[-1].tolist())
        )
        assert relative_error(y[-1:], expected) <= MOE_TOLERANCE[x.dtype]


def test_vllm_52051_nothing_is_padded_and_half_sets_sum_to_the_whole(device, monkeypatch):
    weights = experts_of_width_2880(4, device)
    x, experts, gammas = random_tokens(device, torch.bfloat16, 5, 4, 2880)
    halves = [
        um.moe(x, experts - first, gammas, *(some_experts(w, first, first + 2) for w in weights))
        for first in (0, 2)
    ]
    guarded, empty = torch.full((6, 2880), 7, dtype=x.dtype, device=device), FRAMEWORK.empty
    monkeypatch.setattr(
        FRAMEWORK, "empty", lambda *a: guarded[:5] if a[1] == (5, 2880) else empty(*a)
    )
    y = um.moe(x, experts, gammas, *weights)
    assert (y.shape, y.data_ptr()) == ((5, 2880), guarded.data_ptr())
    assert guarded[5].unique().tolist() == [7]
    assert relative_error(halves[0].float() + halves[1], y) <= TOLERANCE[x.dtype]


def test_vllm_39391_padding_tokens_and_wild_ids(device):
    layer, x = random_layer(device, count=32), torch.randn(8, 64, device=device)
    logits = torch.randn(8, 32, device=device)
    clean = um.moe(x, *um.route(logits, 4), *layer)
    logits[-1] = x[-1] = torch.nan
    experts, gammas = um.route(logits, 4)
    assert len(set(experts[-1].tolist()) & set(range(32))) == 4
    assert same_bits(um.moe(x, experts, gammas, *layer)[:-1], clean[:-1])

    ids = torch.tensor([[3, -1, 32, 2**40], [3, 3, -(2**63), 2**32 + 3]], device=device)
    once, twice = um.moe(x[:1].expand(2, 64), ids, None, *layer)
    assert relative_error(once, exact_moe(x[0], ids[0, :1], None, *layer)) <= MOE_TOLERANCE[x.dtype]
    assert same_bits(twice, 2 * once)
