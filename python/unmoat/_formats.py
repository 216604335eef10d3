"""What tells the formats and the scale layouts apart."""

import operator
from typing import Any, NamedTuple, TypeAlias

Shape: TypeAlias = tuple[int, ...]


class Format(NamedTuple):
    code: int  # um_format
    block: int  # the default; a microscaled format has no other
    bits: int = 4
    # What a microscaled format's arrays may be labelled as, besides uint8.
    data_dtype: str | None = None
    scale_dtype: str | None = None

    @property
    def microscaled(self) -> bool:
        return self.scale_dtype is not None


FORMATS = {
    "nf4": Format(1, 64),
    "fp4": Format(2, 64),
    "mxfp4": Format(3, 32, 4, "float4_e2m1fn_x2", "float8_e8m0fnu"),
    "nvfp4": Format(4, 16, 4, "float4_e2m1fn_x2", "float8_e4m3fn"),
    "mxfp8": Format(5, 32, 8, "float8_e4m3fn", "float8_e8m0fnu"),
    "mxfp8_e4m3": Format(5, 32, 8, "float8_e4m3fn", "float8_e8m0fnu"),
    "mxfp8_e5m2": Format(6, 32, 8, "float8_e5m2", "float8_e8m0fnu"),
}
BITSANDBYTES_FORMATS = ("nf4", "fp4")
LAYOUTS = {"plain": 0, "cdna4": 1}  # um_scale_layout
NESTED_BLOCK = 256
# bitsandbytes' configuration has no place for experts, so this key of config.json lists them.
EXPERT_RECORD = "unmoat_experts"


def check_choice(what: str, value: object, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{what} {value!r} is not one of {', '.join(choices)}")


def check_encoding(format: str, block: int | None, formats: Any = FORMATS) -> int:
    """Returns the block, which is the format's own if None."""
    check_choice("format", format, formats)
    own = FORMATS[format].block
    if block is None:
        return own
    if not hasattr(block, "__index__"):
        raise TypeError(f"block is a {type(block).__name__}; it must be an integer")
    block = operator.index(block)
    if FORMATS[format].microscaled:
        if block != own:
            raise ValueError(f"block={block}, but the blocks of {format} are {own}")
        return block
    return check_free_block(block)


def check_free_block(block: int) -> int:
    """For the formats whose block is the caller's choice."""
    block = operator.index(block)
    if not 32 <= block <= 4096 or block & (block - 1):
        raise ValueError(f"block={block} is not a power of two from 32 to 4096")
    return block


def sizes(shape: Any) -> Shape:
    try:
        return tuple(map(operator.index, shape))
    except TypeError:
        raise TypeError(f"shape is {shape!r}; it must be a sequence of integers") from None


def plain_scale_shape(shape: Shape, block: int) -> Shape:
    """For a microscaled tensor."""
    if not shape or shape[-1] % block:
        raise ValueError(f"the shape {list(shape)} does not end in a multiple of block={block}")
    return (*shape[:-1], shape[-1] // block)


def swizzled_shape(plain: Shape, layout: str) -> Shape:
    if layout == "plain":
        return plain
    *matrices, rows, columns = (1, 1, *plain)[-max(len(plain), 2) :]
    return (*matrices, -(-rows // 32), -(-columns // 8) * 256)
