"""unmoat.Quantized as a pytree, and as the tensors and settings of a call."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from unmoat._formats import FORMATS, LAYOUTS, NESTED_BLOCK, Shape
from unmoat._quantized import PARTS, Quantized, check_weight
from unmoat.jax._calls import array

_MAX_DIMS = 8


class Encoding(NamedTuple):
    """All of a Quantized but its arrays."""

    shape: Shape
    format: str
    block: int
    dtype: str
    scale_layout: str

    @property
    def settings(self) -> tuple[int, ...]:
        if len(self.shape) > _MAX_DIMS:
            raise ValueError(f"an array has {len(self.shape)} dimensions; at most 8 are allowed")
        codes = FORMATS[self.format].code, self.block, LAYOUTS[self.scale_layout]
        return *codes, len(self.shape), *self.shape, *[0] * (_MAX_DIMS - len(self.shape))


def assemble(encoding: Encoding, parts: Sequence[Any]) -> Quantized:
    """Unchecked, since JAX puts anything in the place of leaves."""
    q = object.__new__(Quantized)
    vars(q).update(encoding._asdict(), **dict(zip(PARTS, parts, strict=True)))
    return q


def _encoding(q: Quantized) -> Encoding:
    return Encoding(*(getattr(q, name) for name in Encoding._fields))


def frozen(q: Quantized, name: str, dimensions: tuple[str, ...] | None = None) -> Quantized:
    """`q` as JAX arrays that take no gradient, with the shape of the shard that they hold."""
    check_weight(q, name)
    parts = [array(part, part_name) for part_name, part in zip(PARTS, q._parts(), strict=True)]
    q = assemble(_encoding(q), jax.lax.stop_gradient(parts))
    q = assemble(_encoding(q)._replace(shape=_held_shape(q, name)), q._parts())
    check_weight(q, name, dimensions)
    return q


def settings_of(q: Quantized) -> tuple[int, ...]:
    return _encoding(q).settings


def _held_shape(q: Quantized, name: str) -> Shape:
    """shard_map and scan cut the arrays, and know nothing of the shape."""
    format = FORMATS[q.format]
    held, whole = q.data.size * 8 // format.bits, math.prod(q.shape)
    if held >= whole:
        return q.shape
    if q.scale_layout == "plain" and format.microscaled:
        if 1 < q.data.ndim <= len(q.shape):
            return (*q.data.shape[:-1], q.data.shape[-1] * 8 // format.bits)
        block_bytes = q.block * format.bits // 8
        if q.data.ndim == len(q.shape) + 1 and q.data.shape[-1] == block_bytes:  # as in GPT-OSS
            return (*q.data.shape[:-2], q.data.shape[-2] * q.block)
    row, group = math.prod(q.shape[1:]), q.block * (NESTED_BLOCK if q.nested else 1)
    flat = q.data.size == q.data.shape[0]
    if q.scale_layout != "plain" or not flat or held % row or held % group:
        raise ValueError(
            f"{name} has shape {list(q.shape)}, but its arrays hold {held} values. A shard must be "
            f"whole rows and whole groups of {group} values, with plain scales"
        )
    return (held // row, *q.shape[1:])


def _flatten(q: Quantized) -> tuple[list[tuple[Any, Any]], Encoding]:
    return [(jax.tree_util.GetAttrKey(name), getattr(q, name)) for name in PARTS], _encoding(q)


def _read_encoding(stored: bytes) -> Encoding:
    fields = json.loads(stored)
    return Encoding(**{**fields, "shape": tuple(fields["shape"])})


jax.tree_util.register_pytree_with_keys(
    Quantized, _flatten, assemble, lambda q: (q._parts(), _encoding(q))
)
jax.export.register_pytree_node_serialization(
    Quantized,
    serialized_name="unmoat.Quantized",
    serialize_auxdata=lambda encoding: json.dumps(encoding._asdict()).encode(),
    deserialize_auxdata=_read_encoding,
)
