"""`unmoat dequantize`: a quantised checkpoint into a dense one."""

import argparse

from unmoat._checkpoints.decoding import dense_config, dense_step, model_dtype
from unmoat._checkpoints.layout import find_layout
from unmoat._checkpoints.reading import open_checkpoint
from unmoat._checkpoints.staging import check_free
from unmoat._checkpoints.weights import find_weights
from unmoat._checkpoints.writing import write_checkpoint


def run(arguments: argparse.Namespace) -> int:
    check_free(arguments.destination)
    source = open_checkpoint(arguments.source)
    weights = find_weights(source)
    count = sum(weight.is_packed for weight in weights.values())
    if not count:
        raise ValueError(f"{source.path} is not quantised")
    layout, usual = find_layout(source, weights), model_dtype(source.config, weights)
    steps = [dense_step(w, layout, arguments.dtype or w.dtype or usual) for w in weights.values()]
    config = dense_config(source.config, arguments.dtype)
    size = write_checkpoint(arguments.destination, steps, config, source.companions())
    print(f"{arguments.destination}: {count} weights decoded; {size / 1e6:.1f} MB")
    return 0
