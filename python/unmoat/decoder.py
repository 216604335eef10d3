"""The small steps between the products of a transformer's block, for inference."""

from typing import Any, NamedTuple

from unmoat import _dtypes, _native
from unmoat._frameworks import framework_of, refuse_gradient
from unmoat._frameworks.base import Framework, View

__all__ = ["RotaryCache", "gated_silu", "rms_norm", "rotate_heads"]


class RotaryCache(NamedTuple):
    """The keys and values of one attention layer, and the angle of each position."""

    keys: Any  # [batch, key heads, length, width]
    values: Any
    cos: Any  # float32 [length, width / 2]
    sin: Any


def rms_norm(
    x: Any, weight: Any, epsilon: float = 1e-6, *, residual: Any = None, kernel: str | None = None
) -> Any:
    """`x * weight / sqrt(mean(x**2) + epsilon)`, along the last dimension.

    With `residual`, it first does `residual += x`, and that sum takes the place of x.
    """
    call = _Call(x, "x")
    changed = None if residual is None else call.changed(residual, "residual")
    operands = changed, call.read(weight, "weight"), epsilon
    return call.run(_native.rms_norm, operands, tuple(x.shape), kernel)


def gated_silu(h: Any, *, kernel: str | None = None) -> Any:
    """`silu(gate) * up`, where the last dimension of h has all gates and then all ups."""
    call = _Call(h, "h")
    shape = (*h.shape[:-1], *(width // 2 for width in h.shape[-1:]))
    return call.run(_native.gated_silu, (), shape, kernel)


def rotate_heads(
    heads: Any, positions: Any, cache: RotaryCache, *, kernel: str | None = None
) -> Any:
    """Turns queries and keys by the int64 `positions` of the tokens, and stores keys and values.

    heads[batch, tokens, query heads + 2 * key heads, width] has queries, keys and values, in that
    order. It returns queries[batch, query heads, tokens, width], with NaNs for a token whose
    position is outside the cache.
    """
    if not isinstance(cache, RotaryCache):
        raise TypeError(f"cache is a {type(cache).__name__}; it must be a RotaryCache")
    call = _Call(heads, "heads")
    operands = (
        call.read(positions, "positions"),
        call.changed(cache.keys, "keys"),
        call.changed(cache.values, "values"),
        call.read(cache.cos, "cos"),
        call.read(cache.sin, "sin"),
    )
    shape: tuple[int, ...] = ()  # the library names what is wrong with other shapes
    if len(heads.shape) == len(cache.keys.shape) == 4:
        batch, tokens, count, width = heads.shape
        shape = batch, max(count - 2 * cache.keys.shape[1], 0), tokens, width
    return call.run(_native.rotate_heads, operands, shape, kernel)


class _Call:
    """The views of one call's operands. The first gives the result its kind, device and dtype."""

    def __init__(self, first: Any, name: str) -> None:
        self._held: list[Any] = []
        self._first = self.read(first, name)
        self._dtype = _dtypes.float_name(first.dtype, f"the dtype of {name}")

    @staticmethod
    def _framework(array: Any, name: str) -> Framework:
        refuse_gradient(array, name)
        return framework_of(array, name)

    def read(self, array: Any, name: str) -> View:
        framework = self._framework(array, name)
        self._held.append(framework.viewable(array))
        return framework.view(self._held[-1], name)

    def changed(self, array: Any, name: str) -> View:
        framework = self._framework(array, name)
        if not (framework.mutable and framework.writable(array)):
            raise ValueError(f"{name} is changed in place, which this array does not allow")
        framework.note_write(array)
        return framework.view(array, name)

    def run(
        self, operation: Any, operands: tuple[Any, ...], shape: tuple[int, ...], kernel: str | None
    ) -> Any:
        like = self._held[0]
        framework = framework_of(like, "an operand")
        out = framework.empty(like, shape, self._dtype)
        operands = self._first, *operands, framework.view(out, "the result")
        framework.run(operation, operands, like, self._first[1], kernel)
        return out
