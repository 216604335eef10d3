"""The 8-bit blockwise codec."""

import numpy as np
import pytest
import torch

import unmoat as um
from array_kinds import each_kind, on_host
from support import golden, on_each_kernel, same_bits
from unmoat._blockwise import dynamic_map


def test_the_maps_are_bitsandbytes():
    for name in ("signed", "unsigned"):
        assert same_bits(torch.tensor(dynamic_map(name)), golden("tables")[f"dynamic_{name}"])


def test_every_kernel_gives_the_golden_bits(device):
    theirs = golden("blockwise8")
    by_cuda_rule = theirs | golden("cuda_source/blockwise8")
    cases = [key.removesuffix(".input") for key in theirs if key.endswith(".input")]
    assert len(cases) >= 11
    for case in cases:
        _, block, map, *_ = case.split(".")
        x, block = theirs[f"{case}.input"].to(device), int(block[1:])
        for kernel in um.kernels("quantize_blockwise", device):
            codes, scales = um.quantize_blockwise(x, block, map, kernel=kernel)
            assert same_bits(codes, by_cuda_rule[f"{case}.codes"]), (case, kernel)
            assert same_bits(scales, by_cuda_rule[f"{case}.absmax"]), (case, kernel)
            stored = [theirs[f"{case}.{part}"].to(device) for part in ("codes", "absmax")]
            out = um.dequantize_blockwise(*stored, block, map, x.dtype, kernel=kernel)
            assert same_bits(out, theirs[f"{case}.dequant"]), (case, kernel)


@each_kind
def test_each_kind_of_array_round_trips(place, convert):
    host = np.random.default_rng(0).standard_normal((7, 45), np.float32)
    x = convert(host, place)
    codes, scales = um.quantize_blockwise(x, 64)
    out = um.dequantize_blockwise(codes, scales, 64)
    assert type(codes) is type(scales) is type(out) is type(x)
    assert (tuple(codes.shape), tuple(scales.shape)) == ((7, 45), (5,))
    assert np.abs(on_host(out) - host).max() <= 0.0071 * np.abs(host).max()


def test_a_map_of_ones_own(device):
    map = torch.linspace(-1, 1, 256, device=device)
    x = torch.randn(300, 5, device=device).T
    results = on_each_kernel(
        "quantize_blockwise", device, lambda k: um.quantize_blockwise(x, 256, map, kernel=k)
    )
    for codes, scales in results.values():
        error = um.dequantize_blockwise(codes, scales, 256, map) - x
        assert error.abs().max() <= 1.001 * x.abs().max() / 255


def test_bad_input_is_named():
    x = np.ones(100, np.float32)
    codes, scales = um.quantize_blockwise(x, 64)
    for call, error, message in [
        (lambda: um.quantize_blockwise(x, 0), ValueError, "block=0"),
        (lambda: um.quantize_blockwise(x, map="linear"), ValueError, "linear"),
        (lambda: um.quantize_blockwise(x, map=x), ValueError, "map has 100 elements"),
        (lambda: um.quantize_blockwise(x * np.inf), ValueError, "NaN or an infinity"),
        (lambda: um.quantize_blockwise(codes), TypeError, "uint8"),
        (lambda: um.dequantize_blockwise(codes, scales), ValueError, "scales has 2 elements"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("nested", [False, True])
def test_the_plugin_serves_it(plugin, device, nested):
    import bitsandbytes.functional as F

    x = torch.randn(33, 100, device=device, dtype=torch.bfloat16)
    codes, state = F.quantize_blockwise(x, blocksize=64, nested=nested)
    out = F.dequantize_blockwise(codes, state)
    assert same_bits(codes, um.quantize_blockwise(x, 64)[0])
    assert same_bits(F.dequantize_blockwise(codes, state, out=torch.empty_like(x)), out)
    for name in ("quantize_blockwise", "dequantize_blockwise", "dequantize_blockwise.out"):
        assert plugin.calls[name]
    assert not plugin.declined
    with plugin.switched(False):
        torch.testing.assert_close(F.dequantize_blockwise(codes, state), out)
