"""`unmoat bench linear`: runs its sections, and prints each row as it arrives."""

import argparse

import torch

import unmoat as um
from unmoat._cli import layers
from unmoat._cli.benchmark import OURS, Benchmark, Result, cell
from unmoat._cli.goals import judge, speed_ratio
from unmoat._cli.time_codecs import time_codecs
from unmoat._cli.time_host import time_host
from unmoat._cli.time_products import time_layer
from unmoat._cli.timing import Timer, timer_for

_TOKENS = {"cuda": [1, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096], "cpu": [1, 16, 512]}
_CODEC_LAYER = layers.LARGE[0]


def _times(row: Result, *names: str) -> str:
    return "".join(cell(row[name] and row[name]["us"], 11) for name in names)


def _ratios(row: Result, *names: str) -> str:
    return "".join(cell(speed_ratio(row, name), 8, ".2f") for name in names)


def _spread_and_kernel(row: Result) -> str:
    ours = row[OURS] or {}
    return f"{cell(ours.get('spread'), 7, '.0%')}  {ours.get('kernel', '')}"


def _heading(first: str, times: tuple[str, ...], ratios: tuple[str, ...]) -> str:
    return first + "".join(f"{n:>11}" for n in times) + "".join(f"{'x ' + n:>8}" for n in ratios)


def _run_layer(
    bench: Benchmark, timer: Timer, shape: tuple[int, int], arguments: argparse.Namespace
) -> None:
    tokens = arguments.tokens or _TOKENS[bench.device.type]
    for row in time_layer(bench, timer, shape, arguments.scales, tokens, arguments.kernel):
        bench.report["linear"].append(row)
        bench.say(
            f"{'{n}x{k}'.format(**row):<12}{row['scales']:<7}{row['m']:>5}"
            + _times(row, OURS, "floor", "bf16", "bitsandbytes")
            + _ratios(row, "floor", "bf16", "bitsandbytes")
            + _spread_and_kernel(row)
        )


def _run_codecs(bench: Benchmark, timer: Timer, shape: tuple[int, int], scales: list[str]) -> None:
    bench.say(f"\nMicroseconds for {shape[0]}x{shape[1]} bf16; x copy compares bandwidth.")
    bench.say(_heading(" " * 24, (OURS, "copy", "bnb"), ("copy", "bnb")) + " spread  kernel")
    for row in time_codecs(bench, timer, shape, scales):
        bench.report["codecs"].append(row)
        bench.say(
            f"{row['operation']:<12}{row['scales']:<12}"
            + _times(row, OURS, "copy", "bitsandbytes")
            + _ratios(row, "copy", "bitsandbytes")
            + _spread_and_kernel(row)
        )


def _run_host(bench: Benchmark, kinds_of_scales: list[str]) -> None:
    bench.say("\nMicroseconds of host time for one eager call with one token.")
    bench.say(_heading(" " * 24, (OURS, "nn.Linear", "bnb"), ("dense", "bnb")))
    for scales in kinds_of_scales:
        row = time_host(bench, scales)
        bench.report["host"].append(row)
        bench.say(
            f"{'{n}x{k}'.format(**row):<12}{scales:<12}"
            + _times(row, OURS, "bf16", "bitsandbytes")
            + _ratios(row, "bf16", "bitsandbytes")
        )


def _summarise(bench: Benchmark) -> None:
    goals = bench.report["goals"] = list(judge(bench.report, bench.device.type == "cuda"))
    if goals:
        bench.say("\nGoals, on the cases that ran; the worst case unless it says otherwise.")
    for goal in goals:
        bench.say(
            f"{'met' if goal['met'] else 'MISSED':<7}{goal['goal']:<48}{goal['value']:7.2f}"
            f" (goal {goal['least']:.2f}; {goal['at']}; {goal['cases']} cases)"
        )
    paths = {row["bitsandbytes"]["path"] for row in bench.report["linear"] if row["bitsandbytes"]}
    if bench.device.type == "cpu" and paths == {"default"}:
        bench.say(
            "These figures are not for bitsandbytes' fast path. It needs AVX512-BF16 and no "
            'visible GPU (CUDA_VISIBLE_DEVICES="").'
        )


@torch.no_grad()
def run(arguments: argparse.Namespace) -> int:
    bench = Benchmark(arguments)
    if arguments.kernel not in (None, *(known := um.kernels("linear", bench.device))):
        raise ValueError(f"kernel {arguments.kernel!r} is not one of {', '.join(known)}")
    bench.report |= {"linear": [], "codecs": [], "host": []}
    timer = timer_for(bench.device)
    shapes = arguments.layers or layers.MAIN + layers.OTHERS

    if "linear" in arguments.sections:
        bench.say("\nMicroseconds for bf16 x NF4 in blocks of 64; x is our speed over the other's.")
        times, ratios = (OURS, "floor", "bf16", "bnb"), ("floor", "bf16", "bnb")
        bench.say(
            _heading(f"{'N x K':<12}{'scales':<7}{'M':>5}", times, ratios) + " spread  kernel"
        )
        for shape in shapes:
            bench.attempt(
                OURS, f"{shape[0]}x{shape[1]}", _run_layer, bench, timer, shape, arguments
            )
    if "codecs" in arguments.sections:
        shape = _CODEC_LAYER if _CODEC_LAYER in shapes else shapes[0]
        bench.attempt(OURS, "codecs", _run_codecs, bench, timer, shape, arguments.scales)
    if "host" in arguments.sections:
        bench.attempt(OURS, "host time", _run_host, bench, arguments.scales)
    _summarise(bench)
    return bench.finish()
