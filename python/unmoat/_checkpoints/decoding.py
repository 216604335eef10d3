"""Writes a checkpoint's weights as dense floats."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unmoat import _dtypes
from unmoat._checkpoints.layout import Layout
from unmoat._checkpoints.merging import Change
from unmoat._checkpoints.reading import Array
from unmoat._checkpoints.weights import Weight, blaming, cast, checked
from unmoat._checkpoints.writing import Step
from unmoat._formats import EXPERT_RECORD

_DTYPE_FIELDS = ("dtype", "torch_dtype")


def model_dtype(config: dict[str, Any], weights: Mapping[str, Weight]) -> str:
    """As config.json says; or else that of the largest weight."""
    largest = sorted(weights.values(), key=lambda weight: -weight.nbytes)
    names = (*map(config.get, _DTYPE_FIELDS), *(weight.dtype for weight in largest))
    return next((name for name in names if name in _dtypes.FLOATS), "bfloat16")


def dense_config(config: dict[str, Any], dtype: str | None) -> dict[str, Any]:
    dropped = ("quantization_config", "_pre_quantization_dtype", EXPERT_RECORD)
    fields = {name: value for name, value in config.items() if name not in dropped}
    for name, value in fields.items():
        if isinstance(value, dict) and "model_type" in value:
            fields[name] = dense_config(value, dtype)
    if dtype and fields:
        fields |= dict.fromkeys(
            [name for name in _DTYPE_FIELDS if name in fields] or ["dtype"], dtype
        )
    return fields


def dense_step(
    weight: Weight, layout: Layout, dtype: str | None, changes: Sequence[Change] = ()
) -> Step:
    """With no `dtype`, a dense weight keeps its own."""
    if weight.key in layout.wide and weight.format == "float32":
        dtype = weight.format
    make = functools.partial(_make, weight, layout, dtype, changes)
    return Step(weight.parts[0], [weight.key], make)


def _make(
    weight: Weight, layout: Layout, dtype: str | None, changes: Sequence[Change]
) -> list[Array]:
    if not changes:
        return [checked(weight, layout.dense_values(weight, dtype))]
    values = np.require(layout.dense_values(weight, "float32"), np.float32, ["C", "W"])
    with np.errstate(all="ignore"):  # the result is checked
        for change in changes:
            change(values)
    with blaming(weight.parts[0]):
        values = cast(values, dtype or "float32")
    return [checked(weight, values)]
