"""bitsandbytes' own outputs."""

import functools

import pytest
import torch

import unmoat as um
from support import golden, on_each_kernel, relative_error, same_bits, stored_bytes
from unmoat.torch import Linear4bit


def encodings(name):
    """The input, block and expected tensors of each case, under the CUDA rules."""
    tensors = golden(name) | golden(f"cuda_source/{name}")
    cases = [key.removesuffix(".packed") for key in tensors if key.endswith(".packed")]
    assert len(cases) >= 20
    for case in cases:
        stem, format = case.rsplit(".", 1)
        block = int(stem.split(".")[1][1:]) if name == "q4" else 64
        expected = {k[len(case) + 1 :]: v for k, v in tensors.items() if k.startswith(case + ".")}
        yield case, tensors[f"{stem}.input"], format, block, expected


def encode_on_each_kernel(source, *arguments, **options):
    def encode(kernel):
        return um.quantize(source, *arguments, check_finite=False, kernel=kernel, **options)

    return on_each_kernel("quantize", source.device, encode).items()


@pytest.mark.parametrize("name", ["q4", "q4_edges"])
def test_every_kernel_encodes_bit_for_bit(name, device):
    for case, source, format, block, expected in encodings(name):
        encode = functools.partial(encode_on_each_kernel, source.to(device), format, block)
        for kernel, q in encode():
            assert same_bits(q.data, expected["packed"]), (case, kernel)
            assert same_bits(q.scales, expected["absmax"]), (case, kernel)
        if "nested.codes" not in expected:
            continue
        offset = expected["nested.offset"].item()
        for kernel, q in encode(nested=True, nested_offset=offset):
            assert same_bits(q.data, expected["packed"]), (case, kernel)
            assert same_bits(q.scales, expected["nested.codes"]), (case, kernel)
            assert same_bits(q.nested_scales, expected["nested.absmax"]), (case, kernel)
        for kernel, q in encode(nested=True):
            # bitsandbytes' mean depends on its order of summation.
            bound = 2e-7 * expected["absmax"].max().item()
            assert abs(q.nested_offset.item() - offset) <= bound, (case, kernel)


def flushed(values):
    """Decoding may flush a subnormal f32 product."""
    return torch.where(values.float().abs() < torch.finfo(torch.float32).tiny, values * 0, values)


@pytest.mark.parametrize("name", ["q4", "q4_edges"])
def test_every_kernel_decodes_bit_for_bit(name, device):
    for case, source, format, block, expected in encodings(name):
        parts = {key: value.to(device) for key, value in expected.items()}
        layout = {"shape": source.shape, "format": format, "block": block, "dtype": source.dtype}
        forms = {"dequant": um.Quantized(parts["packed"], parts["absmax"], **layout)}
        if "nested.codes" in parts:
            forms["nested.dequant"] = um.Quantized(
                parts["packed"],
                parts["nested.codes"],
                nested_scales=parts["nested.absmax"],
                nested_offset=parts["nested.offset"],
                **layout,
            )
        for key, q in forms.items():
            results = on_each_kernel(
                "dequantize", device, lambda k, q=q: um.dequantize(q, kernel=k)
            )
            for kernel, result in results.items():
                assert same_bits(flushed(result), flushed(expected[key])), (case, key, kernel)


LAYERS = {
    "nf4_nested_bf16": {"quant_type": "nf4"},
    "nf4_f32": {"quant_type": "nf4", "compress_statistics": False},
    "fp4_f16": {"compress_statistics": False},
    "nf4_nested_bf16_storage": {"quant_type": "nf4", "quant_storage": torch.bfloat16},
    "nf4_f32_ragged": {"quant_type": "nf4", "compress_statistics": False},
}
# The stored results have their own rounding, so ours may differ by both errors.
BOTH_ERRORS = {torch.float32: 1e-5, torch.float16: 1.4e-3, torch.bfloat16: 9e-3}


def under(prefix):
    tensors = golden("linear4bit")
    return {key.removeprefix(prefix): v for key, v in tensors.items() if key.startswith(prefix)}


@pytest.mark.parametrize("name", LAYERS)
def test_stored_layers_give_their_outputs_and_gradients(name, device):
    state, check = under(f"{name}."), under(f"check.{name}.")
    (n, k), dtype = check["source"].shape, check["x"].dtype
    layer = Linear4bit(k, n, bias="bias" in state).to(device, dtype)
    layer.load_state_dict(state)
    assert stored_bytes(layer.state_dict()) == stored_bytes(state)

    x = check["x"].to(device).clone().requires_grad_()
    y = layer(x)
    y.backward(check["grad_y"].to(device))
    assert relative_error(y, check["y"]) <= BOTH_ERRORS[dtype]
    assert relative_error(x.grad, check["grad_x"]) <= BOTH_ERRORS[dtype]
    with torch.no_grad():
        results = on_each_kernel(
            "linear", device, lambda k: um.linear(x, layer.quantized(), layer.bias, kernel=k)
        )
    for kernel, result in results.items():
        assert relative_error(result, check["y"]) <= BOTH_ERRORS[dtype], kernel


@pytest.mark.parametrize("name", LAYERS)
def test_packing_a_layer_gives_the_stored_keys_and_values(name, device):
    state, source = under(f"{name}."), under(f"check.{name}.")["source"]
    layer = Linear4bit(*source.shape[::-1], bias=False, **LAYERS[name])
    layer.load_state_dict({"weight": source}, assign=True)
    ours = layer.to(device).state_dict()
    assert set(ours) == set(state) - {"bias"}
    assert all(
        (ours[key].dtype, ours[key].ndim) == (state[key].dtype, state[key].ndim) for key in ours
    )
    stored = Linear4bit(*source.shape[::-1], bias=False)
    stored.load_state_dict({key: state[key] for key in ours})
    # By value: the CPU encoder that made these gives FP4's zero another code.
    values = [um.dequantize(each.quantized(), torch.float32) for each in (layer, stored)]
    assert relative_error(*values) <= 1e-6
