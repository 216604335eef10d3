"""Each mistake gets an error that names its cause."""

import numpy as np
import pytest
import torch

import unmoat as um
from support import output_of

W = np.ones((8, 64), np.float32)
IDS = np.zeros((8, 2), np.int64)
BYTES = np.ones((8, 2), np.uint8)


def weight():
    return um.quantize(W)


def wrap(**changes):
    q = weight()
    return um.Quantized(**{"data": q.data, "scales": q.scales, "shape": q.shape, **changes})


def wrap_mx(**changes):
    q = um.quantize(W, "mxfp4")
    given = {"data": q.data, "scales": q.scales, "shape": q.shape, "format": "mxfp4"}
    return um.Quantized(**{**given, **changes})


def stack(*shape):
    return um.quantize(np.ones(shape, np.float32), "mxfp4")


def moe(**changes):
    given = {"x": W, "experts": IDS, "gammas": W[:, :2]}
    return um.moe(**{**given, "gate_up": stack(3, 64, 64), "down": stack(3, 64, 32), **changes})


MISTAKES = [
    (lambda: um.quantize([1.0]), TypeError, "w is a list"),
    (lambda: um.quantize(W.astype("f8")), TypeError, "float64"),
    (lambda: um.quantize(W.astype("u1")), TypeError, "uint8"),
    (lambda: um.quantize(W.astype(">f4")), TypeError, ">f4"),
    (lambda: um.quantize(torch.ones(4, dtype=torch.int64)), TypeError, "int64"),
    (lambda: um.quantize(torch.eye(4).to_sparse()), TypeError, "sparse"),
    (lambda: um.quantize(torch.ones(4, device="meta")), ValueError, "meta"),
    (lambda: um.quantize(np.ones((1,) * 9, "f4")), ValueError, "9 dimensions"),
    (lambda: um.quantize(W, "int4"), ValueError, "'int4' is not one of nf4, fp4"),
    (lambda: um.quantize(W, block=48), ValueError, "block=48"),
    (lambda: um.quantize(W, block=0), ValueError, "block=0"),
    (lambda: um.quantize(W, block=8192), ValueError, "block=8192"),
    (lambda: um.quantize(W, block=64.0), TypeError, "block is a float"),
    (lambda: um.quantize(W, ["nf4"]), ValueError, "is not one of nf4, fp4"),
    (lambda: um.quantize(W, nested=True, nested_offset=np.nan), ValueError, "nested_offset=nan"),
    (lambda: wrap(shape=512), TypeError, "shape is 512"),
    (lambda: um.dequantize(weight(), "bf16"), TypeError, "dtype is bf16; it must be float32"),
    (lambda: np.asarray(um.to_device(W, "cpu")), TypeError, r"by \.numpy"),
    (lambda: um.quantize(W, nested_offset=1.0), ValueError, "nested is False"),
    (lambda: um.quantize(W, kernel="nonesuch"), ValueError, "no kernel .nonesuch"),
    (lambda: wrap(scales=np.ones(7, "f4")), ValueError, "scales has 7 elements; it must have 8"),
    (lambda: wrap(data=np.ones(255, "u1")), ValueError, "data has 255 elements; it must have 256"),
    (lambda: wrap(scales=np.ones(8, "f2")), ValueError, "scales has dtype f16"),
    (lambda: wrap(scales=np.ones(8, "u1")), ValueError, "nested_scales is absent"),
    (lambda: wrap(scales=None), ValueError, "scales is absent"),
    (lambda: wrap(shape=(-8, -64)), ValueError, "negative"),
    (lambda: wrap(shape=(2**40, 2**40)), ValueError, "limit"),
    (lambda: wrap(shape=(2**70,)), ValueError, "64 bits"),
    (lambda: um.dequantize(W), TypeError, "must be an unmoat.Quantized"),
    (lambda: um.dequantize(weight(), np.int32), TypeError, "int32"),
    (lambda: um.linear(W, W), TypeError, "must be an unmoat.Quantized"),
    (lambda: um.linear(W[:, :63], weight()), ValueError, r"\[8, 63\].*must end in 64"),
    (lambda: um.linear(np.ones((), "f4"), weight()), ValueError, "must end in 64"),
    (lambda: um.linear(W, wrap(shape=(2, 4, 64))), ValueError, "two dimensions"),
    (lambda: um.linear(W, weight(), np.ones(7, "f4")), ValueError, r"bias has shape \[7\]"),
    (lambda: um.linear(W, weight(), np.ones(8, "f2")), ValueError, "bias has dtype f16"),
    (lambda: um.linear(W, weight(), 1.0), TypeError, "bias is a float"),
    (lambda: um.linear(torch.ones(64, requires_grad=True), weight()), TypeError, "be a tensor"),
    (lambda: um.to_device(W, "tpu"), ValueError, "'tpu' is unknown"),
    (lambda: um.to_device(W, "cuda:99"), (um.Error, ValueError), "(?i)cuda"),
    (lambda: um.to_device(W.astype("M8[s]"), "cpu"), TypeError, "datetime64"),
    (lambda: um.kernels("matmul"), ValueError, "'matmul' is not one of"),
    (lambda: um.Array(), TypeError, "to_device"),
    (lambda: um.quantize(W, "mxfp4", 64), ValueError, "the blocks of mxfp4 are 32"),
    (lambda: um.quantize(W[:, :40], "mxfp4"), ValueError, r"\[8, 40\] does not end in a multiple"),
    (lambda: um.quantize(W, "nvfp4", nested=True), ValueError, "not those of nvfp4"),
    (lambda: um.quantize(W, "mxfp8", scale_rounding="near"), ValueError, "not one of up, down"),
    (lambda: um.quantize(W, scale_rounding="down"), ValueError, "belongs to the MX formats"),
    (lambda: um.quantize(W, "mxfp4", tensor_scale=2), ValueError, "only NVFP4 has one"),
    (lambda: um.quantize(W, "nvfp4", tensor_scale=0), ValueError, "tensor_scale=0 is not positive"),
    (lambda: um.quantize(W, "nvfp4", tensor_scale=1e99), ValueError, "not a finite float32"),
    (lambda: um.quantize(W, "nvfp4", tensor_scale=W[0, :1] * 0), ValueError, "is not positive"),
    (lambda: um.quantize(W, "nvfp4", tensor_scale=W[0, :1] * np.inf), ValueError, "not a finite"),
    (lambda: um.quantize_blockwise(W, map=-np.arange(256, dtype="f")), ValueError, "must ascend"),
    (lambda: um.cov(torch.eye(2, requires_grad=True)), TypeError, "m requires grad"),
    (lambda: um.linear(W, weight(), torch.ones(8).requires_grad_()), TypeError, "bias requires"),
    (lambda: um.quantize(W * np.nan, "mxfp4"), ValueError, "NaN or an infinity"),
    (lambda: wrap_mx(scales=BYTES[:7]), ValueError, "scales has 14 elements; it must have 16"),
    (lambda: wrap_mx(scales=BYTES.view("float8_e4m3fn")), TypeError, "uint8 or float8_e8m0fnu"),
    (lambda: wrap_mx(data=W.astype("float4_e2m1fn")), TypeError, "uint8 or float4_e2m1fn_x2"),
    (lambda: wrap_mx(scale_layout="cdna4"), ValueError, "padded for CDNA4"),
    (lambda: wrap_mx(scale_layout="hopper"), ValueError, "scale_layout 'hopper' is not one of"),
    (lambda: um.cast(W, "float16"), TypeError, "cannot cast float32 to float16"),
    (lambda: um.cast(W, torch.float4_e2m1fn_x2), TypeError, "one must be float4_e2m1fn,"),
    (lambda: um.cast(torch.ones(3), torch.float4_e2m1fn_x2), ValueError, "even last size"),
    (lambda: um.swizzle_scales(W, "cdna4"), TypeError, "scales has dtype float32"),
    (lambda: um.swizzle_scales(BYTES, "cdna3"), ValueError, "layout 'cdna3' is not one of"),
    (lambda: um.unswizzle_scales(BYTES, "cdna4", (8, 2)), ValueError, r"layout is \[1, 256\]"),
    (lambda: um.route(W, 65), ValueError, r"top_k=65 .* \[8, 64\]"),
    (lambda: um.route(W, 0), ValueError, "top_k=0"),
    (lambda: um.route(W, 2.0), TypeError, "top_k is a float"),
    (lambda: um.route(IDS, 1), TypeError, "logits is int64"),
    (lambda: um.grouped_linear(W, IDS, weight()), ValueError, r"\[8, 64\].*three dimensions"),
    (lambda: um.grouped_linear(W, [0], stack(3, 8, 64)), TypeError, "experts is a list"),
    (lambda: um.grouped_linear(W, IDS, stack(3, 8, 32)), ValueError, r"x has shape \[8, 64\]"),
    (lambda: moe(down=W), TypeError, "down is a ndarray"),
    (lambda: moe(down=stack(3, 64, 64)), ValueError, r"down has shape \[3, 64, 64\]"),
    (lambda: moe(x=W[:7]), ValueError, r"x has shape \[7, 64\].*\[8, 2\]"),
    (lambda: moe(experts=W[:, :2]), ValueError, "experts has dtype f32"),
    (lambda: moe(experts=None), ValueError, "experts is absent"),
    (lambda: moe(gammas=W), ValueError, r"gammas has shape \[8, 64\]"),
    (lambda: moe(down_bias=W), ValueError, r"down_bias has shape \[8, 64\]"),
    (lambda: moe(down_bias=W[:3].astype("f2")), ValueError, "down_bias has dtype f16"),
    (lambda: moe(activation="gelu"), ValueError, "activation 'gelu' is not one of"),
    (lambda: moe(activation="gated_silu", limit=7), ValueError, "alpha and limit belong"),
    (lambda: moe(limit=0), ValueError, "limit=0.0 is not positive"),
    (lambda: moe(alpha=0), ValueError, "alpha=0.0"),
    (lambda: moe(x=torch.ones(8, 64, requires_grad=True)), TypeError, "experts is a ndarray"),
    (lambda: moe(gammas=torch.ones(8, 2, requires_grad=True)), TypeError, "x is a ndarray"),
]


@pytest.mark.parametrize(("mistake", "error", "cause"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_mistake(mistake, error, cause):
    with pytest.raises(error, match=cause):
        mistake()


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), -float("inf")])
def test_non_finite_weights_raise_unless_told_not_to_check(device, bad):
    w = torch.ones(1000, device=device)
    w[-1] = bad
    with pytest.raises(ValueError, match="NaN or an infinity"):
        um.quantize(w)
    assert torch.equal(um.dequantize(um.quantize(w, check_finite=False))[:960], w[:960])


def test_out_of_memory_is_named_and_the_device_still_works(device):
    enormous = np.broadcast_to(np.float32(0), (2**24, 2**24))
    with pytest.raises(um.Error, match=r"(?i)out of memory"):
        um.to_device(enormous, device)
    assert np.array_equal(um.to_device(W, device).numpy(), W)


def test_a_workspace_beyond_memory_is_named():
    """The result is small, but the input is a view whose dense copy is not."""
    script = """
import resource
import numpy as np, unmoat as um
q = um.quantize(np.ones((1, 1 << 20), np.float32))
resource.setrlimit(resource.RLIMIT_AS, (1 << 36, 1 << 36))
try:
    um.linear(np.broadcast_to(np.float32(1), (1 << 20, 1 << 20)), q)
except um.Error as error:
    print(error)
"""
    assert "out of memory on cpu" in output_of("-c", script)


def test_a_tensor_whose_memory_was_released_is_refused(device):
    x = torch.ones(2, 64, device=device)
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="null pointer"):
        um.linear(x, um.quantize(torch.ones(8, 64, device=device)))
