"""Random numbers that depend on a seed and a position, and not on the device."""

import secrets
import threading
from typing import Any

import numpy as np

from unmoat import _devices, _distributions, _dtypes, _native
from unmoat._array import Array
from unmoat._distributions import ALGORITHMS, CONVENTIONS, KEY_WORDS, Draw, unsigned
from unmoat._formats import check_choice
from unmoat._frameworks import framework_of

__all__ = ["Generator"]

_ALGORITHMS_OF = {"default": tuple(ALGORITHMS), "numpy": ("4x64",), "jax": ("4x32", "2x32")}


class Generator:
    """A stream of Philox, with the methods of NumPy's Generator.

    `convention` is "default", or "numpy" for the bits and uniforms of
    `numpy.random.Generator(numpy.random.Philox(seed))`, or "jax" for those of
    `jax.random.key(seed, impl="philox4x32")`. `algorithm` is "4x32", "2x32", "4x64" or "2x64".
    By default the key is the seed, and each `stream` of one seed is independent.

    Results are NumPy arrays, or unmoat.Arrays on `device`, or of the kind and on the device of the
    array `like`. Each method can fill `out` instead. Floats are float32, or for "numpy" float64.
    """

    def __init__(
        self,
        seed: Any = None,
        convention: str = "default",
        *,
        algorithm: str | None = None,
        stream: int = 0,
        device: object = None,
        like: Any = None,
        kernel: str | None = None,
    ) -> None:
        check_choice("convention", convention, CONVENTIONS)
        self._convention = convention
        self._algorithm = _ALGORITHMS_OF[convention][0] if algorithm is None else algorithm
        check_choice("algorithm", self._algorithm, _ALGORITHMS_OF[convention])
        words = KEY_WORDS[self._algorithm]
        self._key = _key_of(seed, convention, self._algorithm)
        # NumPy counts before each block.
        self._counter = unsigned("stream", stream, 64 * words - 64) << 64 | (convention == "numpy")
        self._position = 0
        self._spare: int | None = None  # NumPy keeps the word that a draw of 64 bits passes over
        self._like = _exemplar(device, like)
        self._kernel = kernel
        self._floats = "float64" if convention == "numpy" else "float32"
        self._lock = threading.Lock()

    @property
    def position(self) -> int:
        """Where the next draw starts: in words of 32 bits, or for "jax" in elements."""
        return self._position

    @position.setter
    def position(self, value: int) -> None:
        with self._lock:
            self._position, self._spare = unsigned("position", value, 63), None

    def bits(self, size: Any = None, dtype: Any = None, *, out: Any = None) -> Any:
        """By default uint32."""
        return self._draw(_distributions.bits(_either(dtype, out, "uint32")), size, out)

    def random(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """Uniform in [0, 1)."""
        return self.uniform(0, 1, size, dtype=dtype, out=out)

    def uniform(
        self,
        low: float = 0.0,
        high: float = 1.0,
        size: Any = None,
        *,
        dtype: Any = None,
        out: Any = None,
    ) -> Any:
        """`low + (high - low) * random()`, which may round to `high`."""
        draw = _distributions.uniform(low, high, _either(dtype, out, self._floats))
        return self._draw(draw, size, out)

    def standard_normal(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return self.normal(0, 1, size, dtype=dtype, out=out)

    def normal(
        self,
        loc: float = 0.0,
        scale: float = 1.0,
        size: Any = None,
        *,
        dtype: Any = None,
        out: Any = None,
    ) -> Any:
        draw = _distributions.normal(loc, scale, _either(dtype, out, self._floats))
        return self._draw(draw, size, out)

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Any = None,
        dtype: Any = None,
        endpoint: bool = False,
        *,
        out: Any = None,
    ) -> Any:
        """From `low` up to `high`, or with no `high` from 0 up to `low`, without bias."""
        dtype = _either(dtype, out, framework_of(self._like, "like").index_dtype)
        return self._draw(_distributions.integers(low, high, dtype, endpoint), size, out)

    def bernoulli(self, p: float = 0.5, size: Any = None, *, out: Any = None) -> Any:
        """Booleans that are true with probability `p`."""
        return self._draw(_distributions.bernoulli(p), size, out)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return (
            f"unmoat.random.Generator(convention={self._convention!r}, "
            f"algorithm={self._algorithm!r}, position={self._position})"
        )

    def _at(self, position: int) -> "_native._Generator":
        codes = ALGORITHMS[self._algorithm], CONVENTIONS[self._convention]
        return *codes, _limbs(self._key, 2), _limbs(self._counter, 4), position

    def _take_blocks(self, count: int) -> "_native._Generator":
        """For `count` words that start a block of four."""
        with self._lock:
            start = -(-self._position // 4) * 4
            self._position = start + count
        return self._at(start)

    def _draw(self, draw: Draw, size: Any, out: Any) -> Any:
        shape = () if size is None else _distributions.shape_of(size)
        result = _result(self._like, shape, draw.dtype) if out is None else out
        if out is not None:
            _check_out(out, shape if size is not None else None, draw.dtype)
        framework = framework_of(result, "out")
        flat = framework.result_view(result, "out")
        dense = result if flat else framework.in_c_order(result)
        address, device, code, (count,), _ = flat or framework.result_view(dense, "out")  # type: ignore[misc]

        with self._lock:
            runs, position, spare = self._runs(count, draw.is_wide)
            for start, skipped, length in runs:
                view = address, device, code, (length,), None
                operands = self._at(start), draw.distribution, view, skipped
                framework.run(_native.random, operands, dense, device, self._kernel)
            self._position, self._spare = position, spare
        if not flat:
            framework.assign(result, dense)
        elif out is not None:
            framework.note_write(out)
        return (
            result[()]
            if size is None and out is None and isinstance(result, np.ndarray)
            else result
        )

    def _runs(self, count: int, wide: bool) -> tuple[list[tuple[int, int, int]], int, int | None]:
        """Each run's position, first element and length; and then the next position and spare."""
        position, spare = self._position, self._spare
        if not count:
            return [(position, 0, 0)], position, spare
        if wide and self._convention != "jax":
            if position % 2 and self._convention == "numpy":
                spare = position
            return [(position, 0, count)], position + position % 2 + 2 * count, spare
        if spare is not None:
            return [(spare, 0, 1), (position, 1, count - 1)], position + count - 1, None
        return [(position, 0, count)], position + count, None


def _limbs(number: int, count: int) -> tuple[int, ...]:
    return tuple(number >> 64 * i & 2**64 - 1 for i in range(count))


def _key_of(seed: Any, convention: str, algorithm: str) -> int:
    bits = 32 * KEY_WORDS[algorithm]
    if convention == "numpy":
        given = isinstance(seed, np.random.SeedSequence)
        low, high = (seed if given else np.random.SeedSequence(seed)).generate_state(2, np.uint64)
        return int(low) | int(high) << 64
    if seed is None:
        return secrets.randbits(bits)
    if convention == "default":
        return unsigned("seed", seed, bits)
    # JAX's key is the start of the block whose counter is the seed, high word first.
    seed = _distributions.integer("seed", seed)
    seed = unsigned("seed", seed + 2**64 if -(2**63) <= seed < 0 else seed, 64)
    hasher = Generator(0, algorithm=algorithm)
    hasher._counter = seed >> 32 | seed % 2**32 << 32
    return int(hasher.bits(dtype=f"uint{bits}"))


def _exemplar(device: object, like: Any) -> Any:
    """An empty array that stands for the kind and the device of results."""
    if like is not None and device is not None:
        raise ValueError("both device and like are given; like already names a device")
    if like is not None:
        return framework_of(like, "like").empty(like, (0,), "uint8")
    if device is None or _devices.parse(device) == _devices.CPU:
        return np.empty(0, np.uint8)
    return Array._empty((0,), "uint8", _devices.parse(device))


def _either(dtype: Any, out: Any, default: str) -> Any:
    return dtype if dtype is not None else getattr(out, "dtype", default)


def _result(like: Any, shape: tuple[int, ...], dtype: str) -> Any:
    result = framework_of(like, "like").empty(like, shape, dtype)
    if _dtypes.name_of(result.dtype) != dtype:
        raise TypeError(f"this kind of array cannot hold {dtype}; JAX needs jax_enable_x64 for it")
    return result


def _check_out(out: Any, shape: tuple[int, ...] | None, dtype: str) -> None:
    framework = framework_of(out, "out")
    if not framework.mutable or framework.is_read_only(out):
        raise TypeError("out cannot be written: it is read-only, or a JAX array")
    if _dtypes.name_of(out.dtype) != dtype:
        raise TypeError(f"out has dtype {out.dtype}, but the values are {dtype}")
    if shape is not None and shape != tuple(out.shape):
        raise ValueError(f"size is {list(shape)}, but out has shape {list(out.shape)}")
