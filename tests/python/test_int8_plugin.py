"""The plug-in's operators of LLM.int8, against bitsandbytes' own."""

import pytest
import torch

from support import golden, relative_error, same_bits

bnb = pytest.importorskip("bitsandbytes")
ops = torch.ops.bitsandbytes


def activations(rows, device):
    x = torch.randn(rows, 64).clamp(-4, 4)
    x[0, 5], x[-1, 63] = 40, -6
    return x.half().to(device)


def layer_on(device):
    layer = bnb.nn.Linear8bitLt(64, 32, has_fp16_weights=False, threshold=6.0)
    return layer.half().to(device).eval()


@pytest.mark.parametrize(("name", "threshold"), [("plain", 0), ("outliers", 6), ("one_row", 6)])
def test_operators_give_the_golden_vectors(name, threshold, plugin, device):
    tensors = {key: value.to(device) for key, value in golden("int8").items()}
    weight, scales, bias = (tensors.get(f"{name}.{key}") for key in ("weight", "SCB", "bias"))
    check = {k.rpartition(".")[2]: v for k, v in tensors.items() if k.startswith(f"check.{name}.")}
    x = check["x"]
    codes, row_scales, columns = ops.int8_vectorwise_quant(x.half(), threshold)
    assert torch.equal(codes, check["x_codes"])
    assert same_bits(row_scales, check["x_absmax"])
    assert torch.equal(columns, check["outlier_columns"]) if threshold else columns is None
    assert same_bits(ops.int8_vectorwise_dequant(weight, scales), check["weight_dequant"])

    sums = torch.empty_like(check["product"])
    ops.int8_linear_matmul.out(codes, weight, sums)
    assert torch.equal(sums, check["product"])
    assert torch.equal(ops.int8_linear_matmul(codes, weight), sums)
    scaled = ops.int8_mm_dequant(sums, row_scales, scales, x.dtype, bias)
    assert relative_error(scaled, check["scaled"]) < 4e-4
    assert same_bits(ops.int8_scaled_mm(codes, weight, row_scales, scales, bias, x.dtype), scaled)
    y, kept = ops.int8_mixed_scaled_mm(x, codes, weight, row_scales, scales, columns, bias)
    assert relative_error(y, check["y"]) < 4e-4
    assert torch.equal(kept, x[:, columns] if threshold else x.new_empty(0))
    assert len(plugin.calls) == 7
    assert not plugin.declined


def test_columns_are_quantised_without_their_outliers(plugin, device):
    x = activations(9, device)
    _, codes, _, scales, columns = ops.int8_double_quant(x, 6.0)
    inliers = x.float().masked_fill(x.abs() >= 6, 0).cpu()
    assert same_bits(scales, inliers.abs().amax(0))
    assert torch.equal(
        codes.cpu().float(), (inliers * (torch.tensor(127.0) / scales.cpu())).round()
    )
    assert columns.tolist() == [5, 63]
    assert plugin.calls == {"int8_double_quant": 1}


@pytest.mark.parametrize("rows", [1, 16])
def test_a_frozen_layer_is_one_call(rows, plugin, device):
    layer, x = layer_on(device), activations(rows, device).requires_grad_()

    def results():
        layer.state.idx = None
        with torch.no_grad():
            plain = layer(x)
        y = layer(x)
        assert layer.state.idx.tolist() == [5, 63]
        return plain, y, *torch.autograd.grad(y.sum(), (x, layer.bias))

    with plugin.switched(False):
        expected = results()
    plugin.calls.clear()
    assert max(map(relative_error, results(), expected)) < 1e-3
    assert plugin.calls == {"matmul": 2}


@torch.no_grad()
def test_a_frozen_layer_compiles_to_one_graph(plugin, device):
    layer, x = layer_on(device), activations(3, device)
    expected = layer(x)
    assert same_bits(torch.compile(layer, fullgraph=True, backend="aot_eager")(x), expected)


@pytest.mark.cuda
@torch.no_grad()
def test_a_frozen_layer_can_be_captured(plugin):
    layer, x = layer_on("cuda"), torch.zeros(4, 64, dtype=torch.float16, device="cuda")
    layer(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = layer(x)
    x.copy_(activations(4, "cuda"))
    graph.replay()
    assert same_bits(y, layer(x))
