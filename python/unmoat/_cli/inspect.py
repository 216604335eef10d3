"""`unmoat inspect`: each weight's format and size, and its error against an original."""

import argparse
import json
import math
import re
from typing import Any

import numpy as np

from unmoat._checkpoints.layout import find_layout
from unmoat._checkpoints.reading import Array, Checkpoint, open_checkpoint
from unmoat._checkpoints.weights import Weight, checked, find_weights
from unmoat._checkpoints.writing import progress

Row = dict[str, Any]
_CHUNK = 1 << 18


class _Model:
    """Weights under names that do not depend on how they were saved."""

    def __init__(self, checkpoint: Checkpoint, weights: dict[str, Weight]) -> None:
        self.path, self._weights = checkpoint.path, weights
        self._layout = layout = find_layout(checkpoint, weights)
        self._keys = {self.name(key): [key] for key in weights}
        self._keys |= {layout.relative(name): keys for name, (keys, _) in layout.stacks.items()}
        for name, shared in layout.ties.items():
            for one, other in ((name, shared), (shared, name)):
                if keys := self._keys.get(layout.relative(other)):
                    self._keys.setdefault(layout.relative(one), keys)

    def name(self, key: str) -> str:
        return self._layout.relative(self._layout.name(key))

    def values(self, name: str) -> Array | None:
        weights = [self._weights[key] for key in self._keys.get(name, ())]
        arrays = [
            checked(w, self._layout.dense_values(w, "float32" if w.is_packed else None))
            for w in weights
        ]
        if len(arrays) < 2:
            return arrays[0] if arrays else None
        experts = next(n for keys, n in self._layout.stacks.values() if keys is self._keys[name])
        return np.concatenate(arrays).reshape(experts, -1, arrays[0].shape[-1])


def _squares(values: Array, original: Array) -> tuple[float, float]:
    """Of the difference and of the original."""
    sums, flat = np.zeros(2), [np.ravel(array) for array in (values, original)]
    for start in range(0, values.size, _CHUNK):
        ours, theirs = (array[start : start + _CHUNK].astype(np.float64) for array in flat)
        finite = np.isfinite(ours) & np.isfinite(theirs)  # masks may hold infinities
        if not finite.all():
            ours, theirs = ours[finite], theirs[finite]
        sums += np.square(ours - theirs).sum(), np.square(theirs).sum()
    return float(sums[0]), float(sums[1])


def _ratio(difference: float, size: float) -> float | None:
    if not size:
        return None if difference else 0.0
    return math.sqrt(difference / size)


def _add_errors(rows: list[Row], weights: dict[str, Weight], ours: _Model, theirs: _Model) -> Row:
    """Returns the error over the quantised weights, or over all if none is."""
    sums: dict[bool, Array] = {}
    with progress(sum(row["bytes"] for row in rows)) as advance:
        for row in rows:
            weight, name = weights[row["name"]], ours.name(row["name"])
            values, original = ours.values(name), theirs.values(name)
            advance(weight.nbytes)
            if values is None or original is None:
                if weight.is_packed:
                    raise weight.parts[0].fault(f"{theirs.path} has no such weight")
                row["error"] = None
                continue
            if values.shape != original.shape:
                shapes = f"{list(values.shape)}, but {list(original.shape)} in {theirs.path}"
                raise weight.parts[0].fault(f"its shape is {shapes}")
            squares = _squares(values, original)
            row["error"] = _ratio(*squares)
            sums[weight.is_packed] = sums.get(weight.is_packed, 0) + np.array(squares)
    if not sums:
        raise ValueError(f"{ours.path} and {theirs.path} have no weight in common")
    return {"error": _ratio(*sums[max(sums)])}


def _size(count: int, nbytes: int) -> Row:
    return {"weights": count, "bytes": nbytes, "bits_per_weight": 8 * nbytes / max(count, 1)}


def _row(weight: Weight) -> Row:
    encoding = {"format": weight.format, "block": weight.block, "nested": weight.nested}
    size = _size(math.prod(weight.shape), weight.nbytes)
    return {"name": weight.key, **encoding, "shape": list(weight.shape), **size}


def _total(rows: list[Row]) -> Row:
    return _size(sum(row["weights"] for row in rows), sum(row["bytes"] for row in rows))


def _cells(name: str, format: str, shape: str, row: Row) -> list[str]:
    error = "" if row.get("error") is None else f"{row['error']:.4f}"
    return [name, format, shape, f"{row['bytes']:,}", f"{row['bits_per_weight']:.2f}", error]


def _print_table(report: Row) -> None:
    lines = [["name", "format", "shape", "bytes", "bits", "error" * ("error" in report["total"])]]
    for row in report["tensors"]:
        format = row["format"] + f"/{row['block']}" * bool(row["block"]) + " nested" * row["nested"]
        lines.append(_cells(row["name"], format, "x".join(map(str, row["shape"])), row))
    for format, row in (*report["formats"].items(), ("", report["total"])):
        lines.append(_cells("total", format, f"{row['weights']:,}", row))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, "<<>>>>", widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


def run(arguments: argparse.Namespace) -> int:
    source = open_checkpoint(arguments.source)
    weights = find_weights(source)
    keys = sorted(weights, key=lambda key: re.sub(r"\d+", lambda n: n[0].zfill(9), key))
    rows = [_row(weights[key]) for key in keys]
    formats = sorted({row["format"] for row in rows})
    report: Row = {
        "path": str(source.path),
        "tensors": rows,
        "formats": {f: _total([row for row in rows if row["format"] == f]) for f in formats},
        "total": _total(rows),
    }
    if arguments.against:
        original = open_checkpoint(arguments.against)
        models = _Model(source, weights), _Model(original, find_weights(original))
        report["total"] |= _add_errors(rows, weights, *models)
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        _print_table(report)
    return 0
