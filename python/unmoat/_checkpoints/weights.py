"""A checkpoint's tensors, gathered into the weights that they encode."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmoat import _dtypes, _quant_state, int8
from unmoat._checkpoints.reading import Array, Checkpoint, Entry
from unmoat._formats import EXPERT_RECORD, FORMATS, sizes
from unmoat._operations import dequantize
from unmoat._quantized import Quantized

_FOREIGN_LEAVES = {
    "qweight": "GPTQ or AWQ",
    "weight_packed": "compressed-tensors",
    "weight_scale": "scaled FP8 or integers",
    "weight_scale_inv": "scaled FP8",
    "W_q": "HQQ",
}
_INFINITY_BITS = {"float32": 0x7F800000, "float16": 0x7C00, "bfloat16": 0x7F80}


@dataclass(frozen=True)
class Weight:
    key: str  # that it has, or would have, when dense
    parts: tuple[Entry, ...]  # the codes come first
    shape: tuple[int, ...]  # if packed, it ends in [out, in]
    format: str  # or a dense tensor's dtype
    dtype: str | None = None  # that it was encoded from, if that is recorded
    block: int | None = None
    nested: bool = False
    decoder: Callable[[str], Array] | None = None

    @classmethod
    def dense(cls, entry: Entry) -> "Weight":
        return cls(entry.key, (entry,), entry.shape, entry.dtype, entry.dtype)

    @property
    def is_packed(self) -> bool:
        return self.decoder is not None

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    def values(self, dtype: str | None = None) -> Array:
        """Integers keep their dtype."""
        with blaming(self.parts[0]):
            if self.decoder:
                return self.decoder(dtype or self.dtype or "bfloat16")
            array = self.parts[0].read()
            return cast(array, dtype) if dtype and self.format in _dtypes.FLOATS else array


@contextlib.contextmanager
def blaming(entry: Entry) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise entry.fault(error) from None


def is_finite(array: Array) -> bool:
    """By the bits, since NumPy is slow with 16-bit floats."""
    infinity = _INFINITY_BITS.get(str(array.dtype))
    if infinity is None or array.size == 0:
        return True
    signed, unsigned = (array.view(f"{kind}{array.itemsize}") for kind in "iu")
    sign = 1 << (8 * array.itemsize - 1)
    return int(signed.max()) < infinity and int(unsigned.max()) < sign + infinity


def cast(array: Array, dtype: str) -> Array:
    with np.errstate(over="ignore"):
        result = array.astype(dtype, copy=False)
    if result.itemsize <= array.itemsize and not is_finite(result) and is_finite(array):
        raise ValueError(f"it has values beyond the range of {dtype}; choose another --dtype")
    return result


def checked(weight: Weight, array: Array) -> Array:
    """Masks and bounds may be infinite, but not what a layer multiplies by or adds."""
    if weight.key.endswith(("weight", "bias", "_proj")) and not is_finite(array):
        raise weight.parts[0].fault("it holds a NaN or an infinity")
    return array


def find_weights(checkpoint: Checkpoint) -> dict[str, Weight]:
    """In the order of the files. Refuses what is inconsistent, or in another library's format."""
    _refuse_foreign(checkpoint)
    packed: dict[str, Weight] = {}  # by the key of each part
    for key, entry in checkpoint.entries.items():
        for pattern, gather in _GATHERERS:
            if key not in packed and (match := re.fullmatch(pattern, key)):
                with blaming(checkpoint.entries.get(match[1], entry)):
                    weight = gather(checkpoint, *match.groups())
                packed.update((part.key, weight) for part in weight.parts)
    weights: dict[str, Weight] = {}
    for key, entry in checkpoint.entries.items():
        weight = packed.get(key) or Weight.dense(entry)
        if key not in packed and key.endswith(".weight") and entry.dtype in ("uint8", "int8"):
            raise entry.fault(f"it is {entry.dtype}, but has no weight.absmax or SCB to scale it")
        if weight.parts[0] is entry and weights.setdefault(weight.key, weight) is not weight:
            raise entry.fault(f"{weight.key} is stored both packed and dense")
    return weights


def _refuse_foreign(checkpoint: Checkpoint) -> None:
    settings = checkpoint.config.get("quantization_config")
    method = settings.get("quant_method") if isinstance(settings, dict) else None
    if method not in (None, "bitsandbytes", "mxfp4"):
        name = method.upper() if method in ("gptq", "awq", "hqq", "fp8") else method
        raise ValueError(f"{checkpoint.path} is quantised by {name}, which Unmoat does not read")
    for key, entry in checkpoint.entries.items():
        if name := _FOREIGN_LEAVES.get(key.rpartition(".")[2]):
            raise entry.fault(f"it is quantised by {name}, which Unmoat does not read")


def _entry(checkpoint: Checkpoint, key: str) -> Entry:
    if key not in checkpoint.entries:
        raise ValueError(f"{key} is missing")
    return checkpoint.entries[key]


def _stand_in(entry: Entry) -> Array:
    """With its dtype and size, so that they can be checked unread. Its pages are never touched."""
    return np.empty(entry.shape, entry.dtype)


def _packed(
    key: str, parts: list[Entry], wrap: Callable[..., Quantized], dtype: str | None = None
) -> Weight:
    """`wrap` takes a function that gives an entry's array."""
    try:
        q = wrap(_stand_in)
    except (TypeError, ValueError) as error:
        raise ValueError(f"its codes, scales and shape do not fit: {error}") from None

    def decode(dtype: str) -> Array:
        values: Array = dequantize(wrap(Entry.read), dtype)
        return values

    return Weight(key, tuple(parts), q.shape, q.format, dtype, q.block, q.nested, decode)


def _gather_4bit(checkpoint: Checkpoint, key: str) -> Weight:
    def part(suffix: str) -> Entry:
        return _entry(checkpoint, f"{key}.{suffix}")

    codes = _entry(checkpoint, key)
    suffixes = [s for s in _quant_state.SUFFIXES if f"{key}.{s}" in checkpoint.entries]
    state = _quant_state.read_state(suffixes, lambda suffix: part(suffix).read().tolist())
    _quant_state.check_table(part("quant_map").read().tolist(), state["quant_type"])

    def wrap(read: Callable[[Entry], Array]) -> Quantized:
        options: dict[str, Any] = {"dtype": state["dtype"]}
        if "nested_offset" in state or "nested_absmax" in suffixes:
            options["nested_scales"] = read(part("nested_absmax"))
            options["nested_map"] = read(part("nested_quant_map"))
            options["nested_offset"] = state.get("nested_offset")
        data, shape = read(codes).reshape(-1).view(np.uint8), sizes(state["shape"])
        format, block = state["quant_type"], state["blocksize"]
        return Quantized(data, read(part("absmax")), shape, format, block, **options)

    return _packed(key, [codes, *map(part, suffixes)], wrap, state["dtype"])


def _gather_int8(checkpoint: Checkpoint, module: str) -> Weight:
    codes, scales = (_entry(checkpoint, module + leaf) for leaf in ("weight", "SCB"))
    kinds = (codes.dtype, len(codes.shape), scales.dtype in _dtypes.FLOATS, scales.shape)
    if kinds != ("int8", 2, True, codes.shape[:1]):
        raise ValueError(
            f"{codes.dtype} of shape {list(codes.shape)} does not fit an SCB of {scales.dtype} "
            f"and shape {list(scales.shape)}"
        )
    order = checkpoint.entries.get(f"{module}weight_format")
    if order and order.read().any():
        raise ValueError("weight_format is not 0; only rows in their usual order can be read")

    def decode(dtype: str) -> Array:
        rows = int8.Rows(codes.read(), scales.read().astype(np.float32))
        values: Array = int8.dequantize(rows, dtype)
        return values

    parts = tuple(filter(None, (codes, scales, order)))
    return Weight(codes.key, parts, codes.shape, "int8", decoder=decode)


def _gather_mxfp4(checkpoint: Checkpoint, key: str, separator: str) -> Weight:
    codes, scales = (_entry(checkpoint, key + separator + s) for s in ("blocks", "scales"))
    block = FORMATS["mxfp4"].block
    if codes.shape != (*scales.shape, block // 2) or not scales.shape:
        raise ValueError(f"blocks of shape {list(codes.shape)} have scales of {list(scales.shape)}")
    shape = (*scales.shape[:-1], scales.shape[-1] * block)

    def wrap(read: Callable[[Entry], Array]) -> Quantized:
        return Quantized(read(codes), read(scales), shape, "mxfp4", scale_layout="plain")

    return _packed(key, [codes, scales], wrap)


def _gather_experts(checkpoint: Checkpoint, key: str, format: str) -> Weight:
    """As `PackedExperts` saves NF4 and FP4."""
    module, record = "." + key.rpartition(".")[0], checkpoint.config.get(EXPERT_RECORD) or {}
    encoding = next((record[name] for name in record if module.endswith(f".{name}")), None)
    if not isinstance(encoding, dict):
        raise ValueError(f"{EXPERT_RECORD} in config.json does not describe it")
    names = {"data": format, "scales": "absmax"}
    if encoding.get("nested"):
        names |= {"nested_scales": "nested_absmax", "nested_offset": "nested_offset"}
    parts = {name: _entry(checkpoint, f"{key}_{suffix}") for name, suffix in names.items()}
    *matrices, half = parts["data"].shape

    def wrap(read: Callable[[Entry], Array]) -> Quantized:
        arrays: dict[str, Any] = {name: read(entry) for name, entry in parts.items()}
        block: Any = encoding.get("block")
        return Quantized(shape=(*matrices, 2 * half), format=format, block=block, **arrays)

    return _packed(key, list(parts.values()), wrap)


_GATHERERS: tuple[tuple[str, Callable[..., Weight]], ...] = (
    (rf"(.+)\.(?:{'|'.join(map(re.escape, _quant_state.SUFFIXES))})", _gather_4bit),
    (r"(.+(?:_proj|weight))([_.])(?:blocks|scales)", _gather_mxfp4),
    (r"(.+\.|)(?:SCB|weight_format)", _gather_int8),
    (r"(.+_proj)_(nf4|fp4)", _gather_experts),
)
