"""`unmoat bench moe`: a block of GPT-OSS's experts. It prints each row as it arrives."""

import argparse
import itertools

import torch

from unmoat._cli import tables
from unmoat._cli.benchmark import OURS, TRITON, Benchmark, Result
from unmoat._cli.experts import SHAPES, TOP_K
from unmoat._cli.goals import judge_experts
from unmoat._cli.time_experts import BlockTimer
from unmoat._cli.timing import Timer, timer_for

_TOKENS = {"cuda": [1, 16, 256, 4096], "cpu": [1, 16, 256]}


def _describe(row: Result) -> str:
    notes = []
    if row[TRITON]:
        layouts = row[TRITON]["layouts"].items()
        notes.append("triton " + ", ".join(f"{name} {each['us']:.1f}" for name, each in layouts))
    if row["humming"]:
        notes.append(f"Humming's products alone {row['humming']['us']:.1f}")
    if row["floor"] and row["floor"]["bound"] == "compute":
        notes.append("the floor is bf16 compute")
    return (
        "{direction:<10}{routing:<8}{m:>5}{experts_used:>6}{busiest:>8}".format(**row)
        + tables.times(row, OURS, "floor", TRITON)
        + tables.ratios(row, "floor", TRITON)
        + tables.spread_and_kernel(row)
        + (f" ({'; '.join(notes)})" if notes else "")
    )


def _run_shape(bench: Benchmark, timer: Timer, shape: str, arguments: argparse.Namespace) -> None:
    count, width = SHAPES[shape]
    bench.say(f"\n{shape}: {count} experts, top {TOP_K}, width {width}")
    first = f"{'':<10}{'routing':<8}{'M':>5}{'used':>6}{'busiest':>8}"
    heading = tables.heading(first, (OURS, "floor", "triton"), ("floor", "triton"))
    bench.say(heading + " spread  kernel")
    blocks = BlockTimer(bench, timer, shape, arguments.kernel)
    tokens = arguments.tokens or _TOKENS[bench.device.type]
    for direction, routing, m in itertools.product(
        arguments.directions, arguments.routings, tokens
    ):
        row = blocks.measure(m, routing, direction, arguments.peer_layouts)
        bench.report["moe"].append(row)
        bench.say(_describe(row))


@torch.no_grad()
def run(arguments: argparse.Namespace) -> int:
    bench = Benchmark(arguments)
    bench.check_kernel("moe", arguments.kernel)
    bench.report["moe"] = []
    timer = timer_for(bench.device)
    bench.say("\nMicroseconds for bf16 x MXFP4 with biases; x is our speed over the other's.")
    bench.say("Forward includes routing. Backward gives the gradients of x and the gammas.")
    for shape in arguments.shapes:
        bench.attempt(OURS, shape, _run_shape, bench, timer, shape, arguments)
    tables.say_goals(bench, judge_experts(bench.report["moe"], bench.device.type == "cuda"))
    return bench.finish()
