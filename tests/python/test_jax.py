"""unmoat.jax's codecs, layers and random numbers, under each transformation."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import unmoat as um
import unmoat.jax as uj
from jax_support import assert_close, assert_same, normal, platform, with_gradients  # noqa: F401
from support import ROOT, output_of, run_json

W, X, BIAS = normal(0, 48, 128), normal(1, 2, 5, 128), normal(2, 48)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "nf4", "nested": True},
        {
            "format": "fp4",
            "block": 128,
            "nested": True,
            "nested_offset": 2.0,
            "check_finite": False,
        },
        {"format": "mxfp4", "scale_rounding": "down"},
        {"format": "nvfp4", "tensor_scale": 0.01, "rounding": "stochastic", "seed": 3},
        {"format": "mxfp8", "check_finite": False},
    ],
    ids=lambda options: options["format"],
)
def test_the_codecs_give_the_bits_that_they_do_outside_jax(options):
    w = W.astype("bfloat16")
    expected, q = um.quantize(w, **options), jax.jit(lambda w: uj.quantize(w, **options))(w)
    assert jax.tree.structure(q) == jax.tree.structure(expected)
    assert_same(q, expected)
    assert_same(jax.jit(uj.dequantize)(q), um.dequantize(expected))
    assert_same(um.dequantize(q, "float32"), uj.dequantize(expected, jnp.float32))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 5e-3)])
@pytest.mark.parametrize("format", ["nf4", "mxfp4"])
def test_linear_and_its_gradients_match_the_dense_ones(format, dtype, tolerance):
    q, x, bias = uj.quantize(W, format), X.astype(dtype), BIAS.astype(dtype)
    w = uj.dequantize(q)
    found = with_gradients(lambda x, bias: uj.linear(x, q, bias), x, bias)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(found)} == {dtype}
    expected = with_gradients(lambda x, bias: x @ w.T + bias, x.astype("f4"), bias.astype("f4"))
    assert_close(found, expected, tolerance)


def test_gradients_of_gradients_and_no_gradient_for_the_weight():
    q = uj.quantize(W)

    def curvature(linear):
        slope = jax.grad(lambda x: jnp.sin(linear(x) / 10).sum())
        return jax.jit(jax.grad(lambda x: (slope(x) ** 2).sum()))(X)

    assert_close(curvature(lambda x: uj.linear(x, q)), curvature(lambda x: x @ uj.dequantize(q).T))
    assert not jax.grad(lambda w: uj.linear(X, uj.quantize(w)).sum())(W).any()


def test_vmap_over_any_operand_and_scan_over_stacked_layers():
    weights, biases = normal(3, 2, 128, 128) / 11, normal(4, 2, 128)
    stack = jax.vmap(lambda w: uj.quantize(w, nested=True))(weights)
    layers = [uj.quantize(w, nested=True) for w in weights]
    assert_same(stack, jax.tree.map(lambda *parts: jnp.stack(parts), *layers))
    rows = jax.vmap(uj.linear, (1, None), 1)
    assert_close(rows(X, layers[0]), uj.linear(X, layers[0]))
    assert str(jax.make_jaxpr(rows)(X, layers[0])).count("scan") == 0
    each = [uj.linear(*operands) for operands in zip(X, layers, biases, strict=True)]
    assert_close(jax.vmap(uj.linear)(X, stack, biases), np.stack(each))

    def scanned(x):
        return jax.lax.scan(lambda x, q: (uj.linear(x, q), None), x, stack)[0]

    unrolled = with_gradients(lambda x: uj.linear(uj.linear(x, layers[0]), layers[1]), X)
    assert_close(with_gradients(scanned, X), unrolled)


def _mixture(x, logits, gate_up_bias, down_bias, weights, options):
    """The definition, on decoded weights."""
    best, experts = jax.lax.top_k(logits, 2)
    gate_up, down = (uj.dequantize(q)[experts] for q in weights)
    h = jnp.einsum("tk,tenk->ten", x, gate_up) + gate_up_bias[experts]
    if options:
        z = jax.nn.silu(h[..., :32]) * h[..., 32:]
    else:
        gate = jnp.minimum(h[..., ::2], 7)
        z = gate * jax.nn.sigmoid(1.702 * gate) * (jnp.clip(h[..., 1::2], -7, 7) + 1)
    rows = jnp.einsum("tek,tenk->ten", z, down) + down_bias[experts]
    return (rows * jax.nn.softmax(best)[..., None]).sum(1)


@pytest.mark.parametrize("options", [{}, {"activation": "gated_silu"}], ids=["gpt-oss", "silu"])
def test_route_and_moe_match_their_definition(options):
    weights = (
        uj.quantize(normal(5, 4, 64, 64) / 2, "mxfp4"),
        uj.quantize(normal(6, 4, 64, 32), "nf4"),
    )
    operands = normal(7, 6, 64), normal(8, 6, 4), normal(9, 4, 64), normal(10, 4, 64)

    def ours(x, logits, *biases):
        return uj.moe(x, *uj.route(logits, 2), *weights, *biases, **options)

    expected = with_gradients(lambda *operands: _mixture(*operands, weights, options), *operands)
    assert_close(with_gradients(ours, *operands), expected)
    assert_close(with_gradients(jax.vmap(ours, (0, 0, None, None)), *operands), expected)


@pytest.mark.parametrize("shape", [(3, 64), (3, 2, 64)], ids=["shared", "own rows"])
def test_grouped_linear_passes_over_ids_that_name_no_expert(shape):
    q, experts = (
        uj.quantize(normal(5, 4, 16, 64), "mxfp4"),
        np.array([[0, 3], [-1, 3], [4, 1]], "i4"),
    )

    def dense(x, bias):
        rows = jnp.broadcast_to(x.reshape(3, -1, 64), (3, 2, 64))
        y = jnp.einsum("tek,tenk->ten", rows, uj.dequantize(q)[experts % 4]) + bias[experts % 4]
        return y * (experts == experts % 4)[..., None]

    operands = normal(6, *shape), normal(7, 4, 16)
    found = with_gradients(lambda x, bias: uj.grouped_linear(x, experts, q, bias), *operands)
    assert_close(found, with_gradients(dense, *operands))


def test_float4_arrays_go_in_and_out():
    fours = jax.jit(lambda w: uj.cast(w * 3, jnp.float4_e2m1fn))(W)
    assert np.array_equal(
        np.asarray(fours).astype("f4"), np.clip(W * 3, -6, 6).astype("float4_e2m1fn").astype("f4")
    )
    assert np.array_equal(uj.cast(fours, "float32"), np.asarray(fours).astype("f4"))
    scales = jnp.full((48, 4), 2, jnp.float8_e8m0fnu)
    q = jax.jit(uj.from_elements)(fours, scales)
    assert np.array_equal(uj.dequantize(q), 2 * np.asarray(fours).astype("f4"))
    back = jax.jit(uj.to_elements)(q)
    assert back.dtype == jnp.float4_e2m1fn
    assert np.array_equal(np.asarray(back).astype("f4"), np.asarray(fours).astype("f4"))
    eights = uj.quantize(W, "mxfp8")
    again = uj.from_elements(uj.to_elements(eights), eights.scales, "mxfp8")
    assert_same(uj.dequantize(again), uj.dequantize(eights))


@pytest.mark.parametrize("implementation", ["philox4x32", "philox2x32"])
def test_a_philox_key_gives_what_jax_random_does(implementation):
    keys = jax.random.split(jax.random.key(42, impl=implementation), 3)
    for ours, theirs in (
        (uj.random.bits, jax.random.bits),
        (uj.random.uniform, jax.random.uniform),
    ):
        found, expected = (
            jax.jit(jax.vmap(lambda key, f=f: f(key, (4, 9))))(keys) for f in (ours, theirs)
        )
        assert_same(found, expected)


def test_a_seed_and_a_traced_position_give_the_stream_of_a_generator():
    def step(position, _):
        return position + 7, uj.random.uniform(11, 7, minval=-1, position=position)

    drawn = jax.lax.scan(step, 0, length=5)[1]
    assert_same(drawn, um.random.Generator(11).uniform(-1, 1, (5, 7)))
    key = jax.random.wrap_key_data(np.array([11, 0], "u4"))
    assert_close(uj.random.normal(key, 50), um.random.Generator(11).normal(size=50), 1e-6)
    assert_same(
        uj.random.randint(key, 9, -4, 4), um.random.Generator(11).integers(-4, 4, 9, "int32")
    )
    assert_same(uj.random.bernoulli(key, 0.2, 99), um.random.Generator(11).bernoulli(0.2, 99))
    expected = np.random.Generator(np.random.Philox(5)).random(9, "float32")
    assert_same(uj.random.uniform(5, 9, convention="numpy"), expected)


def test_empty_arrays():
    assert uj.linear(X[:0], uj.quantize(W)).shape == (0, 5, 48)
    assert uj.dequantize(uj.quantize(W[:0])).shape == (0, 128)
    assert uj.random.normal(0, (0, 3)).shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda q, x: uj.linear(x[..., :64], q), ValueError, "64.*128"),
        (lambda q, x: uj.linear(x.astype("int32"), q), TypeError, "the dtype of x is int32"),
        (lambda q, x: uj.linear(x, q, BIAS.astype("float16")), ValueError, "bias.*f16"),
        (lambda q, x: uj.linear(x, q, BIAS[:3]), ValueError, "bias"),
        (lambda q, x: uj.linear(x, q.data), TypeError, "must be an unmoat.Quantized"),
        (
            lambda q, x: uj.linear(x, jax.tree.map(lambda p: p[: len(p) // 32], q)),
            ValueError,
            "whole rows",
        ),
        (lambda q, x: uj.quantize(x[..., :40], "mxfp4"), ValueError, "multiple of block=32"),
        (lambda q, x: uj.quantize(x, "mxfp4", rounding="stochastic"), ValueError, "needs a seed"),
        (lambda q, x: um.Quantized(q.data, q.scales[:3], q.shape), ValueError, "scales has 3"),
        (lambda q, x: uj.route(x, 129), ValueError, "top_k=129"),
        (lambda q, x: uj.moe(x, x, None, q, q), ValueError, "three dimensions"),
        (lambda q, x: uj.cast(x, "float16"), TypeError, "one of them must be float4"),
        (lambda q, x: uj.random.uniform(x, 3), ValueError, "takes one key"),
        (lambda q, x: uj.random.uniform(0, 3, "float64"), TypeError, "jax_enable_x64"),
        (lambda q, x: um.linear(x, q), TypeError, "use unmoat.jax"),
    ],
)
def test_a_wrong_dtype_or_shape_is_refused_while_tracing(call, error, cause):
    with pytest.raises(error, match=cause):
        jax.eval_shape(call, um.quantize(W), X)


def test_a_fault_found_while_running_is_an_exception_with_our_message():
    with pytest.raises(
        (jax.errors.JaxRuntimeError, ValueError), match="unmoat: the weight holds a NaN"
    ):
        jax.block_until_ready(jax.jit(uj.quantize)(np.where(W[3, 3] == W, np.nan, W)))
    assert_same(uj.quantize(W), um.quantize(W))


def test_many_threads_trace_and_call_at_once():
    q = uj.quantize(W)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda m: uj.linear(X[0, : 1 + m % 5], q), range(40)))
    for m, y in enumerate(found):
        assert_close(y, um.linear(X[0, : 1 + m % 5], um.quantize(W)))


def test_on_a_gpu_a_call_is_given_its_workspace_so_that_xla_may_capture_it(device):
    q, x = uj.quantize(normal(0, 256, 256)), normal(1, 2000, 256, dtype="bfloat16")
    stack = jax.jit(
        lambda x, q: jax.lax.scan(lambda x, _: (uj.linear(x, q) / 16, None), x, length=8, unroll=8)[
            0
        ]
    )
    assert ("unmoat_linear_v1_captured" in stack.lower(x, q).as_text()) == (device == "cuda")
    expected = jnp.asarray(x)
    for _ in range(8):
        expected = um.linear(expected, q) / 16
    for _ in range(3):
        assert_same(stack(x, q), expected)


def test_shard_map():
    """In a process of its own, which may split the CPU into four devices."""
    assert output_of(ROOT / "tests/python/jax_shards.py", env={"JAX_PLATFORMS": "cpu"}) == "ok\n"


def test_the_lora_example(device):
    assert "within" in output_of(ROOT / "examples/jax_lora.py", "--platform", device)


def test_the_benchmark(capsys, device):
    arguments = "--sections", "jax", "--layers", "128x64", "--tokens", "1", "--peers", "bf16"
    (row,) = run_json(capsys, "bench", "linear", "--device", device, *arguments)["jax"]
    assert all(row[who]["us"] > 0 for who in ("unmoat", "direct", "bf16"))


def test_stochastic_rounding_takes_the_words_of_a_philox_key():
    key = jax.random.key(3, impl="philox4x32")
    made = [
        uj.quantize(W, "mxfp4", rounding="stochastic", seed=seed)
        for seed in (key, jax.random.key_data(key))
    ]
    assert_same(*map(uj.dequantize, made))


def test_an_id_beyond_32_bits_is_no_expert():
    q = uj.quantize(normal(3, 2, 48, 128), "mxfp4")
    assert not uj.grouped_linear(X[0, :2], np.array([2**32, -(2**32)]), q).any()


def test_none_and_unknown_keywords():
    assert uj.random.bernoulli(0, 0.5, None).shape == ()
    with pytest.raises(TypeError, match="x is None"):
        uj.cast(None, "float32")
    with pytest.raises(TypeError, match="unknown keyword 'offset'"):
        uj.random.normal(0, 2, offset=1)
