"""A decoder's steps, against PyTorch's arithmetic in float64."""

import random

import numpy as np
import pytest
import torch
from torch.nn import functional

import unmoat as um
from array_kinds import each_kind, on_host
from support import TOLERANCE, relative_error, same_bits
from unmoat.decoder import RotaryCache, gated_silu, rms_norm, rotate_heads

seeded = pytest.mark.parametrize("seed", range(12))


class Draw:
    """Seeded sizes, and tensors of one dtype whose dimensions lie in any order."""

    def __init__(self, seed, device):
        self.random, self.device = random.Random(seed), device
        self.dtype = (torch.float32, torch.float16, torch.bfloat16)[seed % 3]

    def sizes(self, *most):
        return [self.random.randint(1, each) for each in most]

    def __call__(self, *shape):
        order = self.random.sample(range(len(shape)), len(shape))
        return torch.empty_permuted(shape, order, dtype=self.dtype, device=self.device).normal_()

    def check(self, found, wanted):
        assert (found.dtype, found.shape) == (self.dtype, wanted.shape)
        assert relative_error(found, wanted) <= TOLERANCE[self.dtype]


@seeded
def test_rms_norm(device, seed):
    draw = Draw(seed, device)
    *rows, width = draw.sizes(3, 5, 700)
    width *= 8 if seed % 2 else 1
    x, residual, weight = draw(*rows, width), draw(*rows, width), draw(width)
    total = residual + x
    for given, normalised in ((None, x), (residual, total)):
        wanted = functional.rms_norm(normalised.double(), [width], weight.double(), 0.25)
        draw.check(rms_norm(x, weight, 0.25, residual=given), wanted)
    assert same_bits(residual, total)


@seeded
def test_gated_silu(device, seed):
    draw = Draw(seed, device)
    rows, width = draw.sizes(9, 700)
    h = draw(rows, width * (16 if seed % 2 else 2))
    gate, up = h.double().chunk(2, -1)
    draw.check(gated_silu(h), functional.silu(gate) * up)


@seeded
def test_rotate_heads(device, seed):
    draw = Draw(seed, device)
    batch, tokens, query_heads, key_heads, pairs, room = draw.sizes(3, 5, 6, 3, 40, 9)
    pairs *= 8 if seed % 2 else 1
    heads = draw(batch, tokens, query_heads + 2 * key_heads, 2 * pairs)
    keys, values = (draw(batch, key_heads, tokens + room, 2 * pairs) for _ in range(2))
    angles = torch.randn(tokens + room, pairs, device=device)
    positions = torch.randperm(tokens + room, device=device)[:tokens]

    q, k, v = heads.transpose(1, 2).split([query_heads, key_heads, key_heads], 1)
    turns = torch.exp(1j * angles[positions].double())
    q, k = (torch.complex(*each.double().chunk(2, -1)) * turns for each in (q, k))
    wanted_keys = keys.double().index_copy(2, positions, torch.cat([k.real, k.imag], -1))
    wanted_values = values.index_copy(2, positions, v)

    cache = RotaryCache(keys, values, angles.cos(), angles.sin())
    draw.check(rotate_heads(heads, positions, cache), torch.cat([q.real, q.imag], -1))
    draw.check(keys, wanted_keys)
    assert same_bits(values, wanted_values)


def small_cache(device="cpu"):
    keys, values = torch.zeros(2, 1, 1, 4, 2, device=device)
    return RotaryCache(
        keys, values, *torch.tensor([1.0, 0], device=device).view(2, 1, 1).expand(2, 4, 1)
    )


def test_a_token_outside_the_cache_has_nan_queries_and_is_not_stored(device):
    cache, positions = small_cache(device), torch.tensor([-1, 2, 4], device=device)
    queries = rotate_heads(torch.ones(1, 3, 3, 2, device=device), positions, cache)
    assert queries[0, 0].isnan().tolist() == [[True, True], [False, False], [True, True]]
    for stored in cache[:2]:
        assert stored[0, 0].tolist() == [[0, 0], [0, 0], [1, 1], [0, 0]]


@each_kind
def test_each_kind_of_array(place, convert):
    x = convert(np.array([[3, -3, 3, 3]], np.float32), place)
    weight = convert(np.arange(4, dtype=np.float32), place)
    np.testing.assert_allclose(on_host(rms_norm(x, weight, 0)), [[0, -1, 2, 3]], 1e-6)
    np.testing.assert_allclose(on_host(gated_silu(x)), [[8.573167, -0.4268329]], 1e-6)


def test_what_cannot_change_in_place_is_refused():
    x = np.ones(4, np.float32)
    read_only = np.broadcast_to(x.copy(), 4)
    for residual in (read_only, pytest.importorskip("jax.numpy").asarray(x)):
        with pytest.raises(ValueError, match="residual is changed in place"):
            rms_norm(x, x, residual=residual)
        assert residual.tolist() == [1] * 4


def test_a_gradient_is_never_dropped_silently():
    x, weight = torch.ones(4), torch.ones(4, requires_grad=True)
    with pytest.raises(TypeError, match="weight requires grad"):
        rms_norm(x, weight)
    with torch.no_grad():
        assert rms_norm(x, weight, 0).tolist() == [1] * 4


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: gated_silu([1.0, 2.0]), TypeError, "h is a list"),
        (lambda: gated_silu(torch.ones(())), ValueError, "h has no dimensions"),
        (lambda: gated_silu(torch.ones(3)), ValueError, "as many ups as gates"),
        (lambda: rms_norm(torch.ones(2), None), TypeError, "weight is a NoneType"),
        (lambda: rotate_heads(torch.ones(2), None, ()), TypeError, "must be a RotaryCache"),
        (
            lambda: rotate_heads(torch.ones(2), torch.arange(1), small_cache()),
            ValueError,
            r"heads has shape \[2\]",
        ),
        (
            lambda: rotate_heads(torch.ones(1, 1, 1, 2), torch.arange(1), small_cache()),
            ValueError,
            "too few for 1 keys and values",
        ),
    ],
)
def test_bad_input(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_a_backward_pass_notices_what_was_changed_in_place(device):
    ones = torch.ones(8, device=device)
    for change in (
        lambda saved: rms_norm(ones, ones, residual=saved),
        lambda saved: um.random.Generator(0).normal(out=saved),
        lambda saved: um.sparse.spmv(um.sparse.csr_array(ones.diag()), ones, out=saved),
    ):
        saved = ones.clone()
        loss = (ones.clone().requires_grad_() * saved).sum()
        change(saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
