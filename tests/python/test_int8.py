"""The functions and the layer of LLM.int8."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
import torch

import unmoat as um
from array_kinds import each_kind, on_host
from support import golden, output_of, relative_error, same_bits, stored_bytes
from unmoat.torch import Linear8bitLt

LAYERS = {"plain": 0.0, "outliers": 6.0, "one_row": 6.0}


def golden_layer(name, device):
    tensors = {key: value.to(device) for key, value in golden("int8").items()}
    own = {k.removeprefix(f"{name}."): v for k, v in tensors.items() if k.startswith(f"{name}.")}
    prefix = f"check.{name}."
    return own, {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def frozen(k, n, device, dtype=torch.float16, **options):
    options = {"has_fp16_weights": False, "threshold": 6.0, **options}
    return Linear8bitLt(k, n, **options).to(dtype).to(device)


def with_outliers(*shape, dtype=torch.float16, device="cpu"):
    x = torch.randn(shape).clamp(-4, 4)
    x.view(-1, shape[-1])[0, 5] = 40
    return x.to(device, dtype)


def exact(layer, x):
    weight = um.int8.dequantize(layer.quantized()).cpu().double()
    return x.detach().cpu().double() @ weight.T + layer.bias.detach().cpu().double()


@pytest.mark.parametrize("name", LAYERS)
def test_golden_vectors(name, device):
    state, check = golden_layer(name, device)
    stored = um.int8.Rows(state["weight"], state["SCB"])
    source = check["source"].half()
    q = um.int8.quantize(source)
    assert same_bits(q.scales, stored.scales)
    # They came from bitsandbytes' CPU rule, whose factor can be an ulp from its CUDA rule's.
    same_factor = (127 * (1 / q.scales.cpu()) == torch.tensor(127.0) / q.scales.cpu()).to(device)
    assert same_factor.any()
    assert torch.equal(q.codes[same_factor], stored.codes[same_factor])
    assert (q.codes.int() - stored.codes).abs().max() <= 1
    assert same_bits(um.int8.dequantize(stored), check["weight_dequant"])
    assert torch.equal(um.int8.matmul(check["x_codes"], stored.codes), check["product"])

    n, k = stored.codes.shape
    layer = frozen(k, n, device, threshold=LAYERS[name], bias="bias" in state)
    layer.load_state_dict(state)
    assert relative_error(layer(check["x"]), check["y"]) < 4e-4
    assert stored_bytes(layer.state_dict()) == stored_bytes(state)


@each_kind
def test_every_kind_of_array(place, convert):
    generator = np.random.default_rng(0)
    w = generator.standard_normal((33, 70), np.float32)
    x = generator.standard_normal((2, 3, 70), np.float32).astype(ml_dtypes.bfloat16)
    x[0, 0, 5] = 40
    q = um.int8.quantize(convert(w, place))
    scales = np.abs(w).max(axis=1)
    codes = np.rint(w * (np.float32(127) / scales)[:, None]).astype(np.int8)
    assert type(q.codes) is type(convert(w, place))
    assert np.array_equal(on_host(q.codes), codes)
    assert np.array_equal(on_host(q.scales), scales)
    decoded = codes * scales[:, None] * np.float32(1 / 127)
    assert np.array_equal(on_host(um.int8.dequantize(q)), decoded)
    wide = codes.astype(np.int32)
    assert np.array_equal(on_host(um.int8.matmul(q.codes, q.codes)), wide @ wide.T)
    y = on_host(um.int8.linear(convert(x, place), q, convert(scales, place), threshold=6))
    expected = x.astype(np.float64) @ decoded.T + scales
    assert y.dtype == x.dtype
    assert np.linalg.norm(y.astype(np.float64) - expected) < 0.01 * np.linalg.norm(expected)


def test_odd_shape_with_a_zero_row_and_an_outlier(device):
    layer, x = frozen(70, 33, device), with_outliers(3, 70, device=device)
    x[1] = 0
    y = layer(x)
    assert y.isfinite().all()
    assert torch.equal(y[1], layer.bias)
    kept = relative_error(y[0], exact(layer, x)[0])
    layer.threshold = 0.0
    assert kept < 0.004 < relative_error(layer(x)[0], exact(layer, x)[0])


@pytest.mark.parametrize("shape", [(70,), (0, 70), (2, 0, 70), (2, 3, 4, 70)])
def test_any_leading_shape_and_views(shape, device):
    layer = frozen(70, 33, device)
    x = 3 * torch.randn(*shape[:-1], 140, dtype=torch.float16, device=device)[..., ::2]
    with torch.no_grad():
        y = layer(x)
    assert y.shape == (*shape[:-1], 33)
    assert same_bits(y, layer(x.contiguous().view(-1, 70)))


def test_kernels_can_be_forced(device):
    q = um.int8.quantize(torch.randn(64, 128, device=device))
    x = with_outliers(4, 128, device=device)
    expected = um.int8.linear(x, q, threshold=6)
    kernel = um.kernels("int8.linear", device)[-1]
    assert same_bits(um.int8.linear(x, q, threshold=6, kernel=kernel), expected)
    assert um.last_kernel() == kernel


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda q, x: um.int8.quantize(x / 0), ValueError, "NaN or an infinity"),
        (lambda q, x: um.int8.quantize(x.double()), TypeError, "float64"),
        (lambda q, x: um.int8.quantize(x[0, 0]), ValueError, r"shape \[\]"),
        (lambda q, x: um.int8.dequantize(x), TypeError, "must be an unmoat.int8.Rows"),
        (lambda q, x: um.int8.matmul(x, q.codes), ValueError, "must be i8"),
        (lambda q, x: um.int8.linear(x[:, 1:], q), ValueError, r"must be \[n, 7\]"),
        (lambda q, x: um.int8.linear(x, q, x[0]), ValueError, "bias has 8 elements"),
        (lambda q, x: um.int8.linear(x, q, threshold=-1), ValueError, "threshold=-1"),
        (lambda q, x: um.int8.linear(x, (q.codes, x[0])), ValueError, "scales has 8 elements"),
        (lambda q, x: Linear8bitLt(8, 4, threshold=-1), ValueError, "threshold=-1"),
        (lambda q, x: frozen(8, 4, "cpu")(x.int()), TypeError, "x has dtype torch.int32"),
    ],
)
def test_bad_input(call, error, cause):
    with pytest.raises(error, match=cause):
        call(um.int8.quantize(torch.randn(4, 8)), torch.randn(2, 8))


@pytest.mark.parametrize("has_fp16_weights", [False, True])
def test_gradients(has_fp16_weights, device):
    layer = frozen(70, 33, device, torch.float32, has_fp16_weights=has_fp16_weights)
    x = with_outliers(2, 3, 70, dtype=torch.float32, device=device).requires_grad_()
    grad = torch.randn(2, 3, 33, device=device)
    layer(x).backward(grad)
    assert relative_error(x.grad, grad @ um.int8.dequantize(layer.quantized())) < 1e-5
    assert relative_error(layer.bias.grad, grad.sum((0, 1))) < 1e-5
    if has_fp16_weights:
        assert relative_error(layer.weight.grad, grad.flatten(0, 1).T @ x.flatten(0, 1)) < 1e-5
    else:
        assert layer.weight.dtype is torch.int8


@pytest.mark.parametrize("has_fp16_weights", [False, True])
def test_compiles_to_one_graph(has_fp16_weights, device):
    layer = frozen(64, 32, device, has_fp16_weights=has_fp16_weights)
    x = with_outliers(3, 64, device=device).requires_grad_()
    results = []
    for call in (layer, torch.compile(layer, fullgraph=True, backend="aot_eager")):
        y = call(x)
        results.append((y, *torch.autograd.grad(y.sum(), x)))
    assert all(map(same_bits, *results))


@pytest.mark.cuda
@torch.no_grad()
def test_a_captured_graph_finds_new_outliers():
    layer, x = frozen(256, 64, "cuda"), torch.zeros(4, 256, dtype=torch.float16, device="cuda")
    layer(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = layer(x)
    x.copy_(with_outliers(4, 256))
    graph.replay()
    assert same_bits(y, layer(x))


def test_casts_copies_and_autocast(device):
    layer, x = frozen(64, 32, device, bias=False), with_outliers(3, 64, device=device)
    expected = layer(x)
    for other in (copy.deepcopy(layer).bfloat16(), pickle.loads(pickle.dumps(layer))):
        assert same_bits(other(x), expected)
    with torch.autocast(device, torch.float16):
        assert same_bits(layer(x.float()), expected)


def test_state_dicts_interchange_with_bitsandbytes(device):
    bnb = pytest.importorskip("bitsandbytes")
    options = {"has_fp16_weights": False, "threshold": 6.0}
    x = with_outliers(5, 64, device=device)
    theirs = bnb.nn.Linear8bitLt(64, 32, **options).half().to(device).eval()
    for ours in (Linear8bitLt(64, 32, device="meta", **options), frozen(64, 32, device)):
        ours.load_state_dict(theirs.state_dict())
        assert stored_bytes(ours.state_dict()) == stored_bytes(theirs.state_dict())
    theirs = bnb.nn.Linear8bitLt(64, 32, **options).half().to(device).eval()
    ours = frozen(64, 32, device)
    theirs.load_state_dict(ours.state_dict())
    assert relative_error(ours(x), theirs(x)) < 1e-3


def test_loading_keeps_addresses_and_takes_floats():
    layer, dense = frozen(64, 32, "cpu"), torch.nn.Linear(64, 32)
    addresses = layer.weight.data_ptr(), layer.SCB.data_ptr()
    layer.load_state_dict(dense.state_dict())
    assert (layer.weight.data_ptr(), layer.SCB.data_ptr()) == addresses
    assert relative_error(um.int8.dequantize(layer.quantized()), dense.weight) < 0.005


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"SCB": None}, "SCB, which holds its scales, is missing"),
        ({"SCB": torch.ones(31)}, r"SCB is torch.float32 of shape \[31\]"),
        ({"weight": torch.ones(32, 64)}, "must be torch.int8"),
        ({"weight": torch.ones(64, 32, dtype=torch.int8)}, r"stored shape is \[64, 32\]"),
        ({"weight_format": torch.tensor(2)}, "weight_format is 2"),
    ],
)
def test_a_bad_state_dict_changes_nothing(change, cause):
    layer = frozen(64, 32, "cpu")
    before = stored_bytes(layer.state_dict())
    state = {**frozen(64, 32, "cpu").state_dict(), **change}
    with pytest.raises(RuntimeError, match=cause):
        layer.load_state_dict({key: value for key, value in state.items() if value is not None})
    assert stored_bytes(layer.state_dict()) == before


def test_a_model_loads_and_trains_without_bitsandbytes(tmp_path):
    pytest.importorskip("peft")
    script = """
import sys
sys.modules["bitsandbytes"] = None
import peft, torch, transformers, unmoat.torch
sizes = dict(hidden_size=32, intermediate_size=32, num_attention_heads=2, num_hidden_layers=1)
model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=9, **sizes))
model.save_pretrained(sys.argv[1])
unmoat.torch.install()
config = transformers.BitsAndBytesConfig(load_in_8bit=True)
model = model.from_pretrained(sys.argv[1], quantization_config=config, device_map="cpu")
model = peft.prepare_model_for_kbit_training(model).train()
assert model.is_gradient_checkpointing
model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["q_proj"]))
ids = torch.arange(8)[None]
model(ids, labels=ids).loss.backward()
layer = model.base_model.model.model.layers[0].self_attn.q_proj
print(type(layer.base_layer).__name__, bool(layer.lora_B["default"].weight.grad.any()))
"""
    assert output_of("-c", script, str(tmp_path)).split() == ["Linear8bitLt", "True"]
