"""bitsandbytes' 4-bit calls through the plug-in, against exact arithmetic and its own kernels."""

import copy

import pytest
import torch

from support import TOLERANCE, each_dtype, each_nesting, relative_error, same_bits

bnb = pytest.importorskip("bitsandbytes")
F, OPS = bnb.functional, torch.ops.bitsandbytes

N, K = 288, 128
each_format = pytest.mark.parametrize("format", ["nf4", "fp4"])


def make_layer(device, dtype=torch.bfloat16, nested=True, storage=torch.uint8):
    return bnb.nn.Linear4bit(K, N, True, dtype, nested, "nf4", storage).to(dtype).to(device)


def exact_weight(plugin, codes, state):
    """Decoded by bitsandbytes as one row: with AVX-512 it is wrong where blocks cross rows."""
    flat = copy.copy(state)
    flat.dtype, flat.shape = torch.float32, torch.Size([1, state.shape.numel()])
    with plugin.switched(False):
        return F.dequantize_4bit(codes, flat).double().view(state.shape)


def exact_layer(plugin, layer):
    weight = exact_weight(plugin, layer.weight.data, layer.weight.quant_state)
    return lambda x: x.double() @ weight.T + layer.bias.double()


@each_format
@pytest.mark.parametrize("storage", [torch.uint8, torch.bfloat16, torch.float32])
def test_codecs_agree_with_bitsandbytes(plugin, device, format, storage):
    w = torch.randn(K, N, device=device).T
    codes, state = F.quantize_4bit(w, quant_type=format, quant_storage=storage)
    decoded, out = F.dequantize_4bit(codes, state), torch.empty(N, K, device=device)
    F.dequantize_4bit(codes, state, out=out)
    assert plugin.calls == {"quantize_4bit": 1, "dequantize_4bit": 1, "dequantize_4bit.out": 1}
    with plugin.switched(False):
        theirs, their_state = F.quantize_4bit(
            w.contiguous(), quant_type=format, quant_storage=storage
        )
        assert torch.equal(decoded, F.dequantize_4bit(codes, state))
        # Its GPU encoder divides approximately, and 0.49 has a four-digit FP4 table for the CPU.
        assert (decoded != F.dequantize_4bit(theirs, their_state)).float().mean() < 1e-3
    assert (codes.shape, codes.dtype) == (theirs.shape, theirs.dtype)
    assert same_bits(state.absmax, their_state.absmax)
    assert same_bits(out, decoded)


@each_format
def test_blocks_may_cross_rows(plugin, device, format):
    codes, state = F.quantize_4bit(torch.randn(N, 96, device=device), quant_type=format)
    x, weight = torch.randn(3, 96, device=device), exact_weight(plugin, codes, state)
    assert torch.equal(F.dequantize_4bit(codes, state).double(), weight)
    y = bnb.matmul_4bit(x, codes, state)
    assert relative_error(y, x.double() @ weight.T) <= TOLERANCE[torch.float32]


@each_dtype
@each_nesting
@pytest.mark.parametrize("shape", [(1, K), (2, 8, K), (70, K)])
def test_a_layer_is_fused_in_both_directions(plugin, device, dtype, nested, shape):
    layer = make_layer(device, dtype, nested)
    exact = exact_layer(plugin, layer)
    x = torch.randn(shape, dtype=dtype, device=device, requires_grad=True)
    grad = torch.randn(*shape[:-1], N, dtype=dtype, device=device)
    plugin.calls.clear()
    y = layer(x)
    with torch.no_grad():
        assert same_bits(layer(x), y)
    found = torch.autograd.grad(y, (x, layer.bias), grad)
    assert plugin.calls == {"matmul_4bit": 2, "matmul_4bit.backward": 1}
    expected = torch.autograd.grad(exact(x), (x, layer.bias), grad.double())
    for result, right in zip((y, *found), (exact(x), *expected), strict=True):
        assert relative_error(result, right) <= TOLERANCE[dtype]


@each_format
def test_the_product_operators(plugin, device, format):
    codes, state = F.quantize_4bit(torch.randn(N, K, device=device), quant_type=format)
    x, out = torch.randn(1, K, device=device), torch.empty(1, N, device=device)
    expected = x.double() @ exact_weight(plugin, codes, state).T
    F.gemv_4bit(x, codes.t(), out, state=state)
    for y in (out, F.gemv_4bit(x, codes.t(), state=state)):
        assert relative_error(y, expected) <= TOLERANCE[x.dtype]
    assert plugin.calls["gemv_4bit"] == plugin.calls["gemv_4bit.out"] == 1


@pytest.mark.skipif(not hasattr(OPS, "gemm_4bit"), reason="new in bitsandbytes 0.50")
@pytest.mark.parametrize("offset_dtype", [torch.float32, torch.bfloat16])
def test_nested_scales_with_an_offset_of_any_dtype(plugin, device, offset_dtype):
    layer = make_layer(device, torch.float32)
    state, x = layer.weight.quant_state, torch.randn(3, K, device=device)
    state.offset = state.offset.to(offset_dtype)
    weight = (layer.weight.data, state.shape, state.state2.absmax, 64, "nf4")
    y = OPS.gemm_4bit(x, *weight, layer.bias.data, state.absmax, state.state2.code, state.offset)
    assert relative_error(y, exact_layer(plugin, layer)(x)) <= TOLERANCE[x.dtype]
    assert same_bits(layer(x), y)
    assert (plugin.calls["gemm_4bit"], plugin.declined) == (1, {})


@pytest.mark.filterwarnings("ignore:matmul_4bit")
def test_a_weight_stored_as_k_by_n_is_left_to_bitsandbytes(plugin, device):
    codes, state = F.quantize_4bit(torch.randn(K, N, device=device), quant_type="nf4")
    x = torch.randn(3, K, device=device)
    expected = x.double() @ exact_weight(plugin, codes, state)
    assert relative_error(bnb.matmul_4bit(x, codes, state), expected) <= TOLERANCE[x.dtype]
    assert plugin.declined == {"matmul_4bit": 1}


@pytest.mark.parametrize("transposed", [False, True])
def test_a_square_weight_faces_the_way_that_this_version_takes_it(plugin, device, transposed):
    codes, state = F.quantize_4bit(torch.randn(K, K, device=device), quant_type="nf4")
    arguments = (torch.randn(3, K, device=device), codes.t() if transposed else codes, state)
    with plugin.switched(False):
        expected = bnb.matmul_4bit(*arguments)
    assert relative_error(bnb.matmul_4bit(*arguments), expected) <= TOLERANCE[torch.float32]


def test_a_table_of_another_format_is_never_taken_for_ours(plugin):
    codes, state = F.quantize_4bit(torch.randn(N, K), quant_type="nf4")
    arguments = (torch.randn(1, K), codes, state.shape, state.absmax, state.code * 2, 64)
    with pytest.raises(ValueError, match="neither nf4 nor fp4"):
        OPS.gemv_4bit.out(*arguments, torch.empty(1, N))


def test_eval_mode_never_repacks_the_weight(plugin, monkeypatch):
    with plugin.switched(False):
        monkeypatch.setattr(bnb.nn.modules, "has_avx512bf16", lambda: True)
    layer = make_layer("cpu", nested=False).eval()
    before = layer.weight.data.clone()
    layer(torch.randn(1, K, dtype=torch.bfloat16))
    plugin.disable()  # before monkeypatch restores what is underneath
    assert same_bits(layer.weight.data, before)
    assert layer.weight.quant_state.absmax.dtype == torch.float32


def test_autocast_and_labelled_storage(plugin, device):
    layer = make_layer(device, torch.float32, storage=torch.float32)
    x = torch.randn(5, K, device=device).bfloat16().float().requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        y = layer(x)
    y.sum().backward()
    assert y.dtype == x.grad.dtype == layer.bias.grad.dtype == torch.float32
    assert torch.equal(y, y.bfloat16().float())
    assert relative_error(y, exact_layer(plugin, layer)(x)) <= TOLERANCE[torch.bfloat16]


def test_second_derivatives_and_no_tokens(plugin, device):
    layer = make_layer(device, torch.float32)
    x = torch.randn(3, K, device=device, requires_grad=True)

    def curvature(function):
        (slope,) = torch.autograd.grad(function(x).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), x)[0]

    expected = curvature(exact_layer(plugin, layer))
    assert relative_error(curvature(layer), expected) <= TOLERANCE[x.dtype]
    layer(x[:0]).sum().backward()
    assert not x.grad.any()


def test_it_compiles_whole_and_only_once(plugin, device):
    layer = make_layer(device)
    x = torch.randn(4, K, dtype=torch.bfloat16, device=device, requires_grad=True)
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    compiled(x)
    expected = layer(x)
    with torch.compiler.set_stance("fail_on_recompile"):
        y = compiled(x)
    assert same_bits(y, expected)
    assert same_bits(*(torch.autograd.grad(result.sum(), x)[0] for result in (y, expected)))


@pytest.mark.cuda
@pytest.mark.parametrize("tokens", [1, 16, 2048])
@torch.no_grad()
def test_a_graph_captures_it(plugin, tokens):
    layer = make_layer("cuda")
    x = torch.randn(tokens, K, dtype=torch.bfloat16, device="cuda")
    layer(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = layer(x)
    x.normal_()
    graph.replay()
    assert same_bits(y, layer(x))
