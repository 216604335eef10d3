"""um.random beside NumPy, JAX and SciPy, and stochastic rounding."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
import torch
from scipy import special, stats

import unmoat as um
from array_kinds import each_kind, on_host
from support import run_json
from unmoat.random import Generator

MANY = 2**20 + 1


@pytest.mark.parametrize("seed", [0, 42, 2**70, [1, 2, 3]])
def test_the_numpy_convention_is_numpys_through_any_mixture_of_widths(seed, device):
    ours, theirs = (
        Generator(seed, "numpy", device=device),
        np.random.Generator(np.random.Philox(seed)),
    )
    for size, dtype in [
        (3, "f4"),
        (5, "f8"),
        (0, "f4"),
        (2, "f8"),
        (1000, "f4"),
        (1, "f4"),
        (9, "f8"),
        (1, "f4"),
    ]:
        assert np.array_equal(on_host(ours.random(size, dtype)), theirs.random(size, dtype))
    assert np.array_equal(on_host(ours.bits(7)), theirs.integers(2**32, size=7, dtype="u4"))
    assert np.array_equal(on_host(ours.bits(7, "u8")), theirs.bit_generator.random_raw(7))
    assert np.array_equal(on_host(ours.uniform(-2, 5, (2, 3))), theirs.uniform(-2, 5, (2, 3)))


@pytest.mark.parametrize("algorithm", ["4x32", "2x32"])
@pytest.mark.parametrize("seed", [42, -1, 2**40 + 7])
def test_the_jax_convention_is_jaxs(seed, algorithm, device):
    def ours(method, dtype):
        generator = Generator(seed, "jax", algorithm=algorithm, device=device)
        return on_host(getattr(generator, method)((3, 50), dtype))

    with jax.enable_x64():
        key = jax.random.key(seed, impl=f"philox{algorithm}")
        for dtype in ("uint8", "uint16", "uint32", "uint64"):
            assert np.array_equal(ours("bits", dtype), jax.random.bits(key, (3, 50), dtype))
        for dtype in ("float16", "bfloat16", "float32", "float64"):
            assert np.array_equal(ours("random", dtype), jax.random.uniform(key, (3, 50), dtype))


def assert_one_stream(**where):
    """pytorch#194676: the numbers followed the launch's grid."""
    expected = Generator(0, kernel="reference").bits(MANY)
    assert expected[:4].tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert np.array_equal(on_host(Generator(0, **where).bits(MANY)), expected)
    split = Generator(0, **where)
    parts = [on_host(split.random(count)) for count in (333_333, MANY - 333_333)]
    assert np.array_equal(np.concatenate(parts), (expected >> 8) * 2.0**-24)


@each_kind
def test_one_seed_gives_one_stream_everywhere(place, convert):
    like = convert(np.zeros(1, np.float32), place)
    assert_one_stream(like=like)
    assert type(Generator(1, like=like).bernoulli(0.5, 3)) is type(like)


def test_one_seed_gives_one_stream_on_opencl(opencl):
    assert_one_stream(device=opencl)


def test_one_seed_gives_one_stream_for_any_count_of_threads():
    before = torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            assert_one_stream(like=torch.zeros(1))
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 32), ("float64", 64)])
def test_a_normal_is_the_quantile_of_its_draw(dtype, bits, device):
    draws = Generator(5).bits(MANY, f"uint{bits}")
    chance = ((draws << 1 >> 1).astype(dtype) + 0.5).astype("f8") * 2.0 ** (1 - bits)
    expected = np.where(draws >> bits - 1, 1, -1) * special.ndtri(chance / 2)
    for kernel in um.kernels("random", device):
        if kernel != "philox_fours" or bits == 32:
            found = on_host(
                Generator(5, device=device, kernel=kernel).normal(size=MANY, dtype=dtype)
            )
            # SciPy's own error in f64 is as large as ours.
            ulps = 4 if bits == 32 else 8
            assert np.all(abs(found - expected) <= ulps * np.spacing(abs(found)))


def test_the_distributions():
    generator = Generator(7)
    assert stats.kstest(generator.normal(3, 2, 200_000), "norm", (3, 2)).pvalue > 1e-3
    assert stats.kstest(generator.uniform(-1, 3, 200_000), "uniform", (-1, 4)).pvalue > 1e-3
    assert stats.chisquare(np.bincount(generator.integers(-3, 4, 200_000) + 3)).pvalue > 1e-3
    assert stats.binomtest(int(generator.bernoulli(0.3, 200_000).sum()), 200_000, 0.3).pvalue > 1e-3
    assert generator.bernoulli(1, 999).all()
    assert not generator.bernoulli(0, 999).any()
    for dtype in ("float16", "bfloat16"):
        assert 0.99 < generator.random(50_000, dtype).max() < 1


def test_integers_have_no_bias_where_a_plain_product_would():
    """Of 3 x 2^62 values, every third would be twice as likely."""
    values = Generator(1).integers(0, 3 * 2**62, 60_000, "uint64")
    assert stats.chisquare(np.bincount((values % 3).astype(int))).pvalue > 1e-3
    assert set(Generator(1).integers(254, 255, 99, "uint8", endpoint=True)) == {254, 255}


def test_position_streams_and_pickling():
    generator, whole = Generator(3), Generator(3).random(20)
    generator.position = 13
    copy = pickle.loads(pickle.dumps(generator))
    assert generator.random() == whole[13]
    assert np.array_equal(copy.random(7), whole[13:])
    assert not np.isin(Generator(3, stream=1).random(20), whole).any()
    assert Generator().bits(dtype="uint64") != Generator().bits(dtype="uint64")


def test_threads_that_share_a_generator_share_out_its_stream():
    generator = Generator(9)
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(lambda _: generator.bits(1001), range(64)))
    assert np.array_equal(np.sort(parts, None), np.sort(Generator(9).bits(64 * 1001)))


def test_out_may_be_any_view(device):
    out = torch.zeros(6, 10, dtype=torch.float64, device=device)
    assert Generator(2).random(out=out[::2].T).shape == (10, 3)
    assert np.array_equal(out[::2].T.cpu(), Generator(2).random((10, 3), "float64"))
    assert not out[1::2].any()


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda g: Generator(-1), ValueError, "seed=-1"),
        (lambda g: Generator(1.5), TypeError, "seed is a float"),
        (lambda g: Generator(2**32, algorithm="2x32"), ValueError, r"below 2\^32"),
        (lambda g: Generator(0, "torch"), ValueError, "convention 'torch'"),
        (lambda g: Generator(0, "jax", algorithm="4x64"), ValueError, "4x32, 2x32"),
        (lambda g: g.random(-1), ValueError, "negative size"),
        (lambda g: g.random(3, "int32"), TypeError, "dtype is int32"),
        (lambda g: g.random(3, out=np.zeros(4)), ValueError, "out has shape"),
        (lambda g: g.random(out=np.broadcast_to(0.0, 4)), TypeError, "read-only"),
        (lambda g: g.uniform(2, 1), ValueError, "below low"),
        (lambda g: g.uniform(-3e38, 3e38), ValueError, "finite in f32"),
        (lambda g: g.normal(np.zeros(2)), TypeError, "one number"),
        (lambda g: g.normal(0, -1), ValueError, "negative"),
        (lambda g: g.integers(5, 5), ValueError, "no integer"),
        (lambda g: g.integers(257, dtype="uint8"), ValueError, "do not fit"),
        (lambda g: g.bernoulli(1.5), ValueError, "p=1.5"),
        (
            lambda g: um.quantize(np.ones(64, "f4"), rounding="stochastic"),
            ValueError,
            "only the MX",
        ),
        (lambda g: um.quantize(np.ones(64, "f4"), "mxfp4", seed=1), ValueError, "a seed is given"),
    ],
)
def test_a_refusal_names_its_cause_and_draws_nothing(call, error, cause):
    generator = Generator(0)
    with pytest.raises(error, match=cause):
        call(generator)
    assert generator.position == 0


@pytest.mark.parametrize("format", ["mxfp4", "nvfp4", "mxfp8", "mxfp8_e5m2"])
def test_stochastic_rounding_has_no_bias(format, device):
    repeats, row = 4000, torch.randn(256) * torch.logspace(-2, 1, 8).repeat_interleave(32)
    w = row.repeat(repeats, 1).to(device)
    rounded = um.dequantize(um.quantize(w, format, rounding="stochastic", seed=1)).double().cpu()
    low, high = rounded.min(0).values, rounded.max(0).values
    assert ((rounded == low) | (rounded == high)).all()
    # A value that is very near the grid may never be seen to move.
    step = torch.where(
        high > low, high - low, row.abs().view(-1, 32).amax(1).repeat_interleave(32) / 50
    )
    limit = 4.5 * step / 2 / repeats**0.5
    assert ((rounded.mean(0) - row).abs() <= limit).all()
    nearest = um.dequantize(um.quantize(row, format))
    assert ((nearest - row).abs() > limit).float().mean() > 0.7


def test_stochastic_rounding_follows_the_stream_and_keeps_exact_values():
    w = Generator(0).normal(size=(8, 64))
    whole, generator = um.quantize(w, "nvfp4", rounding="stochastic", seed=4), Generator(4)
    parts = [
        um.quantize(part, "nvfp4", rounding="stochastic", seed=generator) for part in (w[:3], w[3:])
    ]
    assert np.array_equal(np.concatenate([part.data for part in parts]), whole.data)
    assert not np.array_equal(
        um.quantize(w, "nvfp4", rounding="stochastic", seed=5).data, whole.data
    )
    exact = um.dequantize(um.quantize(w, "mxfp4"))
    assert np.array_equal(um.dequantize(um.quantize(exact, "mxfp4", rounding="stochastic")), exact)


def test_the_benchmark(capsys, monkeypatch, device):
    monkeypatch.setattr("unmoat._cli.timing.HostTimer._MOST_CALLS", 3)
    report = run_json(capsys, "bench", "random", "--device", device, "--count", "5000")
    assert len(report["random"]) == 13
    assert all(row["unmoat"]["us"] > 0 and row["fill"] for row in report["random"])
