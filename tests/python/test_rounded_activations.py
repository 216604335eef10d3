"""8-bit activations: only when asked, only going forward, and within the error that is stated."""

import numpy as np
import pytest
import torch

import unmoat as um
from support import exact_linear, relative_error, run_json

pytestmark = pytest.mark.skipif(
    "a8_few_avx2" not in um.kernels("linear"), reason="only x86-64 has these kernels"
)


def layer(format="nf4", tokens=1):
    return torch.randn(tokens, 1024), um.quantize(torch.randn(300, 1024), format)


def rounds(x, q):
    um.linear(x, q)
    return um.last_kernel().startswith("a8_")


@pytest.mark.parametrize("tokens", [1, 7, 40])
@pytest.mark.parametrize(("format", "most"), [("nf4", 0.015), ("fp4", 0.015), ("mxfp4", 0.007)])
def test_the_error_is_as_stated(format, most, tokens):
    x, q = layer(format, tokens)
    with um.allow_8bit_activations():
        assert 1e-3 < relative_error(um.linear(x, q), exact_linear(x, q)) < most


def test_it_holds_from_the_call_or_for_the_block():
    x, q = layer()
    assert not rounds(x, q)
    with pytest.raises(um.UnsupportedError, match="needs a flag"):
        um.linear(x, q, kernel="a8_few_avx2")
    um.allow_8bit_activations()
    try:
        with um.allow_8bit_activations(False):
            assert not rounds(x, q)
        assert rounds(x, q)
    finally:
        um.allow_8bit_activations(False)
    assert not rounds(x, q)
    with pytest.raises(TypeError, match="allowed is a str"):
        um.allow_8bit_activations("no")


def test_gradients_and_other_formats_stay_exact():
    x, q = layer(tokens=40)
    with um.allow_8bit_activations():
        (found,) = torch.autograd.grad(um.linear(x.requires_grad_(), q).sum(), x)
        assert not rounds(*layer("nvfp4"))
    assert torch.equal(found, torch.autograd.grad(um.linear(x, q).sum(), x)[0])


@pytest.mark.parametrize("tokens", [3, 40])
def test_zeros_stay_zero_and_an_infinity_spoils_only_its_token(tokens):
    x, q = layer(tokens=tokens)
    x[0], x[1, 100] = 0, np.inf
    with um.allow_8bit_activations():
        y = um.linear(x, q)
    assert not y[0].any()
    assert y[1].isnan().all()
    assert y[2:].isfinite().all()


def test_the_benchmark_takes_it(capsys):
    options = "--device cpu --layers 2048x4096 --tokens 1 --scales plain --peers none"
    report = run_json(
        capsys, "bench", "linear", *options.split(), "--sections", "linear", "--8bit-activations"
    )
    assert report["linear"][0]["unmoat"]["kernel"].startswith("a8_")
    assert not rounds(*layer())
