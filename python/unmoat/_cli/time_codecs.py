"""Times quantising and dequantising beside a copy and bitsandbytes."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

import unmoat as um
from unmoat._cli import layers, peer
from unmoat._cli.benchmark import OURS, Benchmark, Result
from unmoat._cli.layers import Encoding
from unmoat._cli.time_products import clone_quantized
from unmoat._cli.timing import Timer, copies_beyond_cache

# A fifth more than each format's error on normal data.
_ERRORS = {"nf4": 0.11, "mxfp4": 0.14, "nvfp4": 0.125, "mxfp8": 0.032, "mxfp8_e5m2": 0.064}


def _time(timer: Timer, convert: Callable[[Any], Any], inputs: list[Any], capture: bool) -> Result:
    outputs: list[Any] = [None] * len(inputs)  # kept, so that the writes rotate too

    def call(index: int) -> None:
        outputs[index] = convert(inputs[index])

    return timer.measure(call, len(inputs), capture)


def _time_peer(
    timer: Timer, operation: str, sources: list[torch.Tensor], encoding: Encoding
) -> Result:
    functional, nested = peer.library().functional, encoding.scales == "nested"
    if operation == "quantize":  # which cannot be captured
        options = {"quant_type": "nf4", "compress_statistics": nested}
        return _time(timer, lambda w: functional.quantize_4bit(w, **options), sources, False)
    twins: list[Any] = [peer.twin(layers.quantized_layer(w, nested)) for w in sources]
    packed = [(twin.weight.data, twin.weight.quant_state) for twin in twins]
    return _time(timer, lambda pair: functional.dequantize_4bit(*pair), packed, True)


def _time_ours(
    timer: Timer, operation: str, sources: list[torch.Tensor], encoding: Encoding
) -> Result:
    q = encoding.quantize(sources[0])
    layers.check_close(um.dequantize(q), sources[0], _ERRORS[encoding.format])
    if operation == "quantize":
        result = _time(timer, lambda w: encoding.quantize(w, check_finite=False), sources, True)
    else:
        result = _time(timer, um.dequantize, [clone_quantized(q) for _ in sources], True)
    return {**result, "kernel": um.last_kernel(), "bytes": sources[0].nbytes + q.nbytes}


def time_codecs(
    bench: Benchmark, timer: Timer, shape: tuple[int, int], encodings: list[Encoding]
) -> Iterator[Result]:
    source = layers.random_weight(shape, bench.device)
    sources = [source.clone() for _ in range(copies_beyond_cache(bench.device, source.nbytes))]
    copy = {**_time(timer, torch.clone, sources, True), "bytes": 2 * source.nbytes}
    for operation in ("quantize", "dequantize"):
        for encoding in encodings:
            what, case = " ".join((operation, *encoding)), (timer, operation, sources, encoding)
            row: Result = {
                "operation": operation,
                "n": shape[0],
                "k": shape[1],
                **encoding._asdict(),
            }
            row |= {"copy": copy, OURS: bench.attempt(OURS, what, _time_ours, *case)}
            row["bitsandbytes"] = None
            if "bitsandbytes" in bench.peers and encoding.format == "nf4":
                row["bitsandbytes"] = bench.attempt("bitsandbytes", what, _time_peer, *case)
            yield row
