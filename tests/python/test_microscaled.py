"""MXFP4, NVFP4 and MXFP8, float4 casts and scale layouts, against the peers' own outputs."""

import ml_dtypes
import numpy as np
import pytest
import torch

import unmoat as um
from array_kinds import each_kind, on_host, to_cupy, to_torch
from support import (
    TOLERANCE,
    each_dtype,
    exact_linear,
    golden,
    on_each_kernel,
    relative_error,
    same_bits,
)

E2M1 = [sign * value for sign in (1.0, -1.0) for value in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]
MX = ("mxfp4", "mxfp8_e4m3", "mxfp8_e5m2")
each_format = pytest.mark.parametrize("format", [*MX, "nvfp4"])


def decode_on_each_kernel(q, dtype, device):
    return on_each_kernel("dequantize", device, lambda k: um.dequantize(q, dtype, kernel=k)).items()


@pytest.mark.parametrize("case", ["random", "all_scales"])
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_every_kernel_decodes_mxfp4_as_transformers_does(device, case, dtype):
    blocks, scales, expected = (golden("mxfp4")[f"{case}.{k}"] for k in ("blocks", "scales", dtype))
    q = um.Quantized(blocks.to(device), scales.to(device), shape=expected.shape, format="mxfp4")
    # transformers reads the scale 255 as infinity, where the OCP says NaN.
    expected = expected.masked_fill((scales == 255).repeat_interleave(32, -1), torch.nan)
    subnormal = expected.float().abs() < torch.finfo(torch.float32).tiny
    for kernel, result in decode_on_each_kernel(q, expected.dtype, device):
        flushed = subnormal & (result.cpu() == 0)
        assert same_bits(result, torch.where(flushed, expected * 0, expected)), kernel


@pytest.mark.parametrize("case", ["nvfp4", *(f"{f}.{way}" for f in MX for way in ("up", "down"))])
def test_every_kernel_encodes_and_decodes_as_triton_kernels_does(device, case):
    format, _, rounding = case.partition(".")
    tensors = golden("mx_quant")

    def encode(kernel):
        source = tensors["input"].to(device)
        return um.quantize(source, format, scale_rounding=rounding or "up", kernel=kernel)

    for kernel, q in on_each_kernel("quantize", device, encode).items():
        assert torch.equal(q.data.cpu(), tensors[f"{case}.data"]), kernel
        assert torch.equal(q.scales.cpu(), tensors[f"{case}.scales"]), kernel
    for kernel, result in decode_on_each_kernel(q, torch.float32, device):
        assert same_bits(result, tensors[f"{case}.dequant"]), kernel


@pytest.mark.parametrize("case", ["tile", "aligned", "padded", "small", "k2880"])
def test_the_cdna4_swizzle_is_triton_kernels(device, case):
    plain, swizzled = (golden("cdna4")[f"{case}.{k}"].to(device) for k in ("scales", "swizzled"))
    assert torch.equal(um.swizzle_scales(plain, "cdna4"), swizzled)
    assert torch.equal(um.unswizzle_scales(swizzled, "cdna4", shape=plain.shape), plain)
    assert torch.equal(um.swizzle_scales(plain[0], "cdna4"), swizzled[0])
    assert torch.equal(um.swizzle_scales(plain, "plain"), plain)


@each_format
@each_dtype
@pytest.mark.parametrize("shape", [(64, 256), (46, 96)], ids=["aligned", "padded"])
def test_linear_and_its_gradient_with_either_layout(device, format, dtype, shape):
    q = um.quantize(torch.randn(shape, device=device), format)
    swizzled = um.swizzle_scales(q.scales, "cdna4")
    weights = [
        q,
        um.Quantized(q.data, swizzled, shape, format),
        um.Quantized(q.data, swizzled.flatten(), shape, format, scale_layout="cdna4"),
    ]
    assert [w.scale_layout for w in weights] == ["plain", "cdna4", "cdna4"]
    x = torch.randn(7, shape[1], device=device, dtype=dtype, requires_grad=True)
    grad = torch.randn(7, shape[0], device=device, dtype=dtype)
    for w in weights:
        assert same_bits(um.dequantize(w), um.dequantize(q))
        y = um.linear(x, w)
        assert relative_error(y, exact_linear(x, q)) <= TOLERANCE[dtype]
        expected = grad.double() @ um.dequantize(q).double()
        assert relative_error(torch.autograd.grad(y, x, grad)[0], expected) <= TOLERANCE[dtype]


@pytest.mark.parametrize("shape", [(2, 64, 256), (2, 256, 256)], ids=["distinct", "like_plain"])
def test_the_transposed_view_of_triton_kernels_is_refused(shape):
    q = um.quantize(torch.randn(shape), "mxfp4")
    assert um.Quantized(q.data, q.scales, shape, "mxfp4").scale_layout == "plain"
    scales = um.swizzle_scales(q.scales, "cdna4").mT
    for layout in (None, "cdna4"):
        with pytest.raises(ValueError, match="transpose of the cdna4"):
            um.Quantized(q.data, scales, shape, "mxfp4", scale_layout=layout)


@pytest.mark.parametrize(
    ("format", "data", "scales"),
    [
        ("mxfp4", torch.float4_e2m1fn_x2, torch.float8_e8m0fnu),
        ("nvfp4", torch.float4_e2m1fn_x2, torch.float8_e4m3fn),
        ("mxfp8", torch.float8_e4m3fn, torch.float8_e8m0fnu),
        ("mxfp8_e5m2", torch.float8_e5m2, torch.float8_e8m0fnu),
    ],
)
def test_small_float_labels_are_wrapped_with_no_copy(device, format, data, scales):
    q = um.quantize(torch.randn(32, 64, device=device), format)
    labelled = um.Quantized(q.data.view(data), q.scales.view(scales), q.shape, format)
    assert labelled.data.data_ptr() == q.data.data_ptr()
    x = torch.randn(3, 64, device=device, requires_grad=True)
    assert same_bits(um.linear(x, labelled), um.linear(x, q))
    assert um.swizzle_scales(labelled.scales, "cdna4").dtype == scales
    moved = um.dequantize(um.to_device(labelled, "cpu")).numpy()
    assert same_bits(torch.from_numpy(moved), um.dequantize(q))


def test_a_tensor_scale_widens_the_range_of_nvfp4(device):
    w = torch.randn(16, 64, device=device)
    plain, scaled = um.quantize(w, "nvfp4"), um.quantize(w * 2**20, "nvfp4", tensor_scale=2**20)
    assert torch.equal(scaled.data, plain.data)
    assert torch.equal(um.dequantize(scaled), um.dequantize(plain) * 2**20)
    x = torch.randn(3, 64, device=device, requires_grad=True)
    assert relative_error(um.linear(x, scaled), exact_linear(x, scaled)) <= TOLERANCE[x.dtype]


def values_around_each_cut(dtype):
    return np.concatenate([np.arange(-60, 61) / 8, [-0.0, 1e4, -np.inf]]).astype(dtype)


@each_kind
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_casts_match_ml_dtypes(place, convert, dtype):
    host = values_around_each_cut(dtype)[:123].reshape(3, 41)
    expected = host.astype(ml_dtypes.float4_e2m1fn)
    if convert is to_cupy:
        with pytest.raises(TypeError, match="CuPy cannot hold float4_e2m1fn"):
            um.cast(convert(host, place), ml_dtypes.float4_e2m1fn)
        return
    narrow = um.cast(convert(host, place), ml_dtypes.float4_e2m1fn)
    assert narrow.dtype == expected.dtype
    assert on_host(narrow).tobytes() == expected.tobytes()
    assert on_host(um.cast(narrow, dtype)).tobytes() == expected.astype(dtype).tobytes()


@each_dtype
def test_pytorch_casts_pairs_with_the_first_in_the_low_bits(device, dtype):
    values = torch.tensor([E2M1] * 3, dtype=dtype, device=device)
    pairs = um.cast(values, torch.float4_e2m1fn_x2)
    assert pairs.view(torch.uint8).tolist() == [list(bytes.fromhex("1032547698badcfe"))] * 3
    assert same_bits(um.cast(pairs, dtype), values)


@each_kind
@each_format
def test_each_kind_of_array_matches_pytorch(place, convert, format):
    rng = np.random.default_rng(0)
    hosts = [rng.standard_normal(shape).astype("bfloat16") for shape in ((40, 128), (3, 128))]

    def compute(w, x):
        q = um.quantize(w, format)
        swizzled = um.swizzle_scales(q.scales, "cdna4")
        plain = um.unswizzle_scales(swizzled, "cdna4", shape=q.scales.shape)
        return q.data, swizzled, plain, um.dequantize(q), um.linear(x, q)

    arrays = [convert(host, place) for host in hosts]
    expected = compute(*(to_torch(host, place) for host in hosts))
    for result, wanted in zip(compute(*arrays), expected, strict=True):
        assert (type(result), result.shape) == (type(arrays[0]), wanted.shape)
        assert same_bits(to_torch(on_host(result), "cpu"), wanted)
