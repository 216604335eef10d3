"""quantize, dequantize and linear against plain arithmetic."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import unmoat as um
from support import (
    FP4,
    NF4,
    TOLERANCE,
    decoded,
    each_dtype,
    each_nesting,
    exact_linear,
    on_each_kernel,
    relative_error,
    same_bits,
)

TABLES = {"nf4": torch.tensor(NF4), "fp4": torch.tensor(FP4)}


@each_dtype
@pytest.mark.parametrize("format", TABLES)
@pytest.mark.parametrize(("count", "block"), [(1, 32), (333, 64), (9001, 4096)])
def test_each_value_decodes_to_the_nearest_level(device, dtype, format, count, block):
    w = torch.randn(count).to(dtype)
    scales = torch.stack([part.abs().max() for part in w.float().split(block)])
    levels = scales.repeat_interleave(block)[:count, None] * TABLES[format]
    q = um.quantize(w.to(device), format, block)
    assert torch.equal(q.scales.cpu(), scales)

    codes = torch.stack([q.data >> 4, q.data & 15], 1).flatten()[:count].cpu().long()
    chosen = levels[torch.arange(count), codes]
    nearest = (levels - w.float()[:, None]).abs().amin(1)
    assert ((chosen - w.float()).abs() <= nearest + 1e-5).all()
    assert same_bits(um.dequantize(q), chosen.to(dtype))
    assert same_bits(um.dequantize(q, "float32"), chosen)


def test_nested_scales_keep_the_codes_and_nearly_the_values(device):
    w = torch.randn(300, 200, device=device)
    plain, nested = um.quantize(w), um.quantize(w, nested=True)
    assert (plain.nested, nested.nested) == (False, True)
    assert torch.equal(nested.data, plain.data)
    assert nested.nested_offset.item() == pytest.approx(plain.scales.double().mean().item(), 1e-7)
    assert relative_error(decoded(nested), decoded(plain)) < 5e-3
    assert (plain.nbytes, nested.nbytes) == (30000 + 938 * 4, 30000 + 938 + 4 * 4 + 4)


def test_a_given_nested_map_is_used(device):
    q = um.quantize(torch.randn(256, 256, device=device))
    codes = torch.randint(256, q.scales.shape, dtype=torch.uint8, device=device)
    table = torch.arange(256.0, device=device) / 256
    nested = um.Quantized(
        q.data,
        codes,
        q.shape,
        nested_scales=torch.full((4,), 2.0, device=device),
        nested_offset=0.5,
        nested_map=table,
    )
    plain = um.Quantized(q.data, codes / 128 + 0.5, q.shape)
    assert same_bits(um.dequantize(nested), um.dequantize(plain))
    x = torch.randn(2, 256, device=device, dtype=torch.bfloat16)
    assert relative_error(um.linear(x, nested), exact_linear(x, plain)) <= TOLERANCE[x.dtype]


@each_dtype
@each_nesting
@pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 256, 512), (7, 259, 83), (16, 272, 320), (50, 256, 256), (130, 264, 128)]
)
def test_every_kernel_multiplies(device, dtype, nested, m, n, k):
    q = um.quantize(torch.randn(n, k, device=device), nested=nested)
    x, bias = (torch.randn(shape, device=device).to(dtype) for shape in ((m, k), n))
    expected = exact_linear(x, q, bias)
    results = on_each_kernel("linear", device, lambda kernel: um.linear(x, q, bias, kernel=kernel))
    for kernel, y in results.items():
        assert (y.dtype, y.device) == (dtype, x.device)
        assert relative_error(y, expected) <= TOLERANCE[dtype], kernel
    default = um.linear(x, q, bias)
    assert same_bits(default, results[um.last_kernel()])


@each_dtype
def test_gradients_of_input_and_bias(device, dtype):
    q = um.quantize(torch.randn(300, 256, device=device), nested=True)
    x = torch.randn(2, 3, 256, device=device, dtype=dtype, requires_grad=True)
    bias = torch.randn(300, device=device, dtype=dtype, requires_grad=True)
    grad = torch.randn(2, 3, 300, device=device, dtype=dtype)
    um.linear(x, q, bias).backward(grad)
    assert relative_error(x.grad, grad.cpu().double() @ decoded(q)) <= TOLERANCE[dtype]
    assert relative_error(bias.grad, grad.double().sum((0, 1))) <= TOLERANCE[dtype]


def test_gradient_of_the_bias_alone_and_of_one_vector(device):
    q = um.quantize(torch.randn(8, 64, device=device))
    bias = torch.zeros(8, device=device, requires_grad=True)
    um.linear(torch.randn(64, device=device), q, bias).sum().backward()
    assert bias.grad.tolist() == [1] * 8


def test_second_derivative(device):
    q = um.quantize(torch.randn(32, 64, device=device))
    x = torch.randn(64, device=device, requires_grad=True)
    (grad,) = torch.autograd.grad(um.linear(x, q).square().sum() / 2, x, create_graph=True)
    grad.sum().backward()
    assert relative_error(x.grad, (decoded(q).T @ decoded(q)).sum(0)) <= 2e-5


VIEWS = {
    "transposed": lambda t: t[:128, :6].T,
    "gaps": lambda t: t[:12:2, :256:2],
    "broadcast": lambda t: t[0, :128].expand(6, 128),
    "unaligned": lambda t: t.flatten()[1 : 1 + 6 * 128].view(6, 128),
    "negated": lambda t: t[:6, :128]._neg_view(),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_gives_the_bits_of_its_copy(device, view):
    x = VIEWS[view](torch.randn(256, 256, device=device, dtype=torch.bfloat16))
    dense = x.resolve_neg().clone(memory_format=torch.contiguous_format)
    q = um.quantize(torch.randn(40, 128, device=device))
    bias = torch.randn(80, device=device, dtype=torch.bfloat16)[::2]
    assert same_bits(um.linear(x, q, bias), um.linear(dense, q, bias.contiguous()))
    assert same_bits(decoded(um.quantize(x)).float(), decoded(um.quantize(dense)).float())


@pytest.mark.parametrize(
    ("x_shape", "n"), [((64,), 5), ((2, 1, 3, 64), 5), ((0, 64), 5), ((3, 64), 0), ((3, 0), 5)]
)
def test_shapes(device, x_shape, n):
    q = um.quantize(torch.randn(n, x_shape[-1], device=device))
    x, bias = torch.randn(x_shape, device=device), torch.randn(n, device=device)
    y = um.linear(x, q, bias)
    torch.testing.assert_close(y.cpu().double(), exact_linear(x, q, bias), rtol=1e-5, atol=1e-4)


@each_nesting
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (2, 3, 5, 7)])
def test_any_shape_round_trips(device, nested, shape):
    w = torch.full(shape, 1.5, device=device)
    assert torch.equal(um.dequantize(um.quantize(w, nested=nested)), w)


def test_quantized_wraps_without_a_copy(device):
    q = um.quantize(torch.randn(4, 2, 64, device=device))
    wrapped = um.Quantized(q.data.view(4, 2, 32), q.scales.view(4, 2), shape=(4, 2, 64))
    before = um.dequantize(wrapped)
    q.scales.mul_(2)
    assert torch.equal(um.dequantize(wrapped), before * 2)


def test_threads_may_call_at_once(device):
    q = um.quantize(torch.randn(256, 256, device=device))
    inputs = [torch.randn(m, 256, device=device, dtype=torch.bfloat16) for m in (1, 3, 20, 9) * 4]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: um.linear(x, q), inputs))
    assert all(same_bits(y, um.linear(x, q)) for x, y in zip(inputs, results, strict=True))


def test_linear_compiles_without_a_break(device):
    q = um.quantize(torch.randn(32, 64, device=device), nested=True)
    x = torch.randn(3, 64, device=device)
    compiled = torch.compile(lambda x: um.linear(x, q), fullgraph=True, backend="aot_eager")
    assert same_bits(compiled(x), um.linear(x, q))


@pytest.mark.parametrize("tokens", [1, 13, 64])
def test_like_terms_keep_the_error_bound_on_the_cpu(tokens):
    x, q = torch.ones(tokens, 16384), um.quantize(torch.full((32, 16384), 0.1))
    assert relative_error(um.linear(x, q), x.double() @ um.dequantize(q).double().T) <= 1e-5
