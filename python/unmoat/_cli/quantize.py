"""`unmoat quantize`: a dense checkpoint into one that bitsandbytes, or GPT-OSS's loaders, read."""

import argparse
import re
import sys
from collections import Counter

from unmoat._checkpoints.decoding import dense_step, model_dtype
from unmoat._checkpoints.encoding import Encoder
from unmoat._checkpoints.layout import Layout, find_layout
from unmoat._checkpoints.reading import Checkpoint, open_checkpoint
from unmoat._checkpoints.staging import check_free, is_lone_file
from unmoat._checkpoints.weights import Weight, find_weights
from unmoat._checkpoints.writing import write_checkpoint
from unmoat._formats import BITSANDBYTES_FORMATS, check_encoding


def _encoder(arguments: argparse.Namespace, format: str) -> Encoder:
    if format in BITSANDBYTES_FORMATS:
        check_encoding(format, arguments.block)
    elif arguments.block or arguments.nested:
        raise ValueError(f"--block and --nested belong to nf4 and fp4, not to {format}")
    if format == "mxfp4" and arguments.skip:
        raise ValueError("--skip does not apply to mxfp4, which packs all the experts")
    return Encoder(format, arguments.block, arguments.nested)


def _check_dense(source: Checkpoint, weights: dict[str, Weight]) -> None:
    for weight in weights.values():
        if weight.is_packed:
            cause = f"it is already quantised, as {weight.format}; see `unmoat dequantize`"
            raise weight.parts[0].fault(cause)
    if source.config.get("quantization_config"):
        raise ValueError(f"{source.path} is already quantised, by what its config.json says")


def _named(layout: Layout, skip: list[str]) -> set[str]:
    """The linear layers within the modules that `skip` names."""
    keys = set()
    for module in skip:
        found = {key for key in layout.linear if f".{module}." in f".{layout.name(key)}"}
        if not found and module not in layout.skipped:
            raise ValueError(f"--skip {module} names no layer that would be quantised")
        keys |= found
    return keys


def _notes(layout: Layout, format: str) -> list[str]:
    notes = [
        f"{count} layers stay dense: {why}" for why, count in Counter(layout.unfit.values()).items()
    ]
    if layout.has_experts:
        notes.append("the fused experts stay dense, as they do with bitsandbytes")
    if layout.is_guessed:
        notes.append("no config.json names a known model, so layers were chosen by their names")
    return [] if format == "mxfp4" else notes


def _experts(source: Checkpoint, layout: Layout) -> set[str]:
    if source.config.get("model_type", "gpt_oss") != "gpt_oss":
        kind = source.config["model_type"]
        raise ValueError(f"mxfp4 is for the experts of GPT-OSS, but {source.path} is a {kind}")
    return {key for key in layout.transposed if re.search(r"\.experts\.\w+_proj$", key)}


def run(arguments: argparse.Namespace) -> int:
    check_free(arguments.destination)
    source = open_checkpoint(arguments.source)
    weights = find_weights(source)
    _check_dense(source, weights)
    usual = "mxfp4" if source.config.get("model_type") == "gpt_oss" else "nf4"
    encoder = _encoder(arguments, arguments.format or usual)
    layout = find_layout(source, weights)
    kept = _named(layout, arguments.skip)
    chosen = _experts(source, layout) if encoder.format == "mxfp4" else layout.linear - kept
    if not chosen:
        raise ValueError(f"{source.path} has no layer to quantise as {encoder.format}")
    if is_lone_file(arguments.destination) and chosen & layout.linear & layout.transposed:
        raise ValueError(f"only config.json tells that {source.path} has Conv1Ds; write a folder")

    steps = [
        encoder.step(weight, key in layout.transposed)
        if key in chosen
        else dense_step(weight, layout, None)
        for key, weight in weights.items()
    ]
    # A list replaces transformers' own choice, which suits any head; so give one only if needed.
    dense = [*layout.unfit, *(layout.name(key).removesuffix(".weight") for key in kept)]
    skipped = sorted({*layout.skipped, *dense}) if dense or layout.is_guessed else None
    settings = encoder.settings(model_dtype(source.config, weights), skipped)
    config = source.config and {**source.config, "quantization_config": settings}
    size = write_checkpoint(arguments.destination, steps, config, source.companions())

    for note in _notes(layout, encoder.format):
        print(f"unmoat: note: {note}", file=sys.stderr)
    before = sum(weight.nbytes for weight in weights.values())
    print(
        f"{arguments.destination}: {len(chosen)} weights in {encoder.format}; "
        f"{size / 1e6:.1f} MB, from {before / 1e6:.1f} MB"
    )
    return 0
