"""`unmoat bench linear`: runs its sections, and prints each row as it arrives."""

import argparse

import torch

from unmoat._cli import four_bit_peers, layers, tables
from unmoat._cli.benchmark import OURS, Benchmark
from unmoat._cli.goals import encoding_name, judge
from unmoat._cli.time_codecs import time_codecs
from unmoat._cli.time_host import time_host
from unmoat._cli.time_products import time_layer
from unmoat._cli.timing import Timer, timer_for

_TOKENS = {"cuda": [1, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096], "cpu": [1, 16, 512]}
_CODEC_LAYER = layers.LARGE[0]
_PRODUCTS = {"linear": "the product", "backward": "the input gradient"}


def _more_rivals(bench: Benchmark, section: str) -> list[str]:
    return [name for name in bench.peers if name in four_bit_peers.MAKERS and section == "linear"]


def _run_layer(
    bench: Benchmark,
    timer: Timer,
    section: str,
    shape: tuple[int, int],
    arguments: argparse.Namespace,
) -> None:
    tokens = arguments.tokens or _TOKENS[bench.device.type]
    encodings = layers.encodings(arguments.format, arguments.scales)
    backward = section == "backward"
    rivals = "floor", "bf16", "bitsandbytes", *_more_rivals(bench, section)
    for row in time_layer(bench, timer, shape, encodings, tokens, arguments.kernel, backward):
        bench.report[section].append(row)
        bench.say(
            f"{'{n}x{k}'.format(**row):<12}{encoding_name(row):<11}{row['m']:>5}"
            + tables.times(row, OURS, *rivals)
            + tables.ratios(row, *rivals)
            + tables.spread_and_kernel(row)
        )


def _run_products(
    bench: Benchmark,
    timer: Timer,
    section: str,
    shapes: list[tuple[int, int]],
    arguments: argparse.Namespace,
) -> None:
    bench.say(f"\nMicroseconds for {_PRODUCTS[section]} in bf16; x is our speed over the other's.")
    rivals = "floor", "bf16", "bnb", *_more_rivals(bench, section)
    first = f"{'N x K':<12}{'weights':<11}{'M':>5}"
    bench.say(tables.heading(first, (OURS, *rivals), rivals) + " spread  kernel")
    for n, k in shapes:
        bench.attempt(OURS, f"{n}x{k}", _run_layer, bench, timer, section, (n, k), arguments)


def _run_codecs(
    bench: Benchmark, timer: Timer, shape: tuple[int, int], encodings: list[layers.Encoding]
) -> None:
    bench.say(f"\nMicroseconds for {shape[0]}x{shape[1]} bf16; x copy compares bandwidth.")
    bench.say(tables.heading(" " * 24, (OURS, "copy", "bnb"), ("copy", "bnb")) + " spread  kernel")
    for row in time_codecs(bench, timer, shape, encodings):
        bench.report["codecs"].append(row)
        bench.say(
            f"{row['operation']:<12}{encoding_name(row):<12}"
            + tables.times(row, OURS, "copy", "bitsandbytes")
            + tables.ratios(row, "copy", "bitsandbytes")
            + tables.spread_and_kernel(row)
        )


def _run_host(bench: Benchmark, kinds_of_scales: list[str]) -> None:
    bench.say("\nMicroseconds of host time for one eager call with one token.")
    bench.say(tables.heading(" " * 24, (OURS, "nn.Linear", "bnb"), ("dense", "bnb")))
    for scales in kinds_of_scales:
        row = time_host(bench, scales)
        bench.report["host"].append(row)
        bench.say(
            f"{'{n}x{k}'.format(**row):<12}{scales:<12}"
            + tables.times(row, OURS, "bf16", "bitsandbytes")
            + tables.ratios(row, "bf16", "bitsandbytes")
        )


def _run_stacks(bench: Benchmark, timer: Timer, arguments: argparse.Namespace) -> None:
    from unmoat._cli.time_jax import time_stack

    bench.say("\nMicroseconds for a layer of a stack under jax.jit, N x K and K x N in turn.")
    first, rivals = f"{'N x K':<12}{'layers':>6}{'M':>5}", ("direct", "bf16")
    bench.say(tables.heading(first, (OURS, *rivals), rivals) + " spread")
    for shape in arguments.layers or layers.LARGE[::2]:
        for row in time_stack(bench, timer, shape, arguments.tokens or [1, 16]):
            bench.report["jax"].append(row)
            bench.say(
                f"{'{n}x{k}'.format(**row):<12}{row['layers']:>6}{row['m']:>5}"
                + tables.times(row, OURS, *rivals)
                + tables.ratios(row, *rivals)
                + tables.spread_and_kernel(row)
            )


def _summarise(bench: Benchmark) -> None:
    tables.say_goals(bench, judge(bench.report, bench.device.type == "cuda"))
    paths = {row["bitsandbytes"]["path"] for row in bench.report["linear"] if row["bitsandbytes"]}
    if bench.device.type == "cpu" and paths == {"default"}:
        bench.say(
            "These figures are not for bitsandbytes' fast path. It needs AVX512-BF16 and no "
            'visible GPU (CUDA_VISIBLE_DEVICES="").'
        )


@torch.no_grad()
def run(arguments: argparse.Namespace) -> int:
    bench = Benchmark(arguments)
    bench.check_kernel("linear", arguments.kernel)
    bench.report |= {"linear": [], "backward": [], "codecs": [], "host": [], "jax": []}
    bench.report["8bit_activations"] = arguments.rounds
    timer = timer_for(bench.device)
    shapes = arguments.layers or layers.MAIN + layers.OTHERS

    for section in _PRODUCTS:
        if section in arguments.sections:
            _run_products(bench, timer, section, shapes, arguments)
    if "codecs" in arguments.sections:
        shape = _CODEC_LAYER if _CODEC_LAYER in shapes else shapes[0]
        encodings = layers.encodings(arguments.format, arguments.scales)
        bench.attempt(OURS, "codecs", _run_codecs, bench, timer, shape, encodings)
    if "host" in arguments.sections:
        bench.attempt(OURS, "host time", _run_host, bench, arguments.scales)
    if "jax" in arguments.sections:
        bench.attempt(OURS, "the stack in JAX", _run_stacks, bench, timer, arguments)
    _summarise(bench)
    return bench.finish()
