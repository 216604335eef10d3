"""bitsandbytes' 8-bit Adam and LLM.int8, with our plug-in on and off."""

import functools
from collections.abc import Iterator
from typing import Any

import bitsandbytes as bnb
import torch
from torch import Tensor, nn

from unmoat._cli import contest, layers
from unmoat._cli.benchmark import OURS, Benchmark, Result
from unmoat._cli.contest import Case, Step
from unmoat._cli.timing import copies_beyond_cache, timer_for

THRESHOLD = 6.0
OUTLIER_COLUMNS = 6

_ROUNDS = 5
_MOST_COPIED_BYTES = 256 << 20  # a much larger copy on an H200 falls to two thirds of the speed
_ADAM_STEPS = 4  # that are timed as one
_STATE_BYTES = 2 * (1 + 4 / 256)  # of a parameter: two codes, and their share of the scales
_MANY_TOKENS = 256  # from here the product is not limited by memory, so weights need not rotate


def _adam(gradient: Tensor) -> Step:
    parameter = nn.Parameter(torch.zeros_like(gradient))  # so that it is the sum of its updates
    parameter.grad = gradient
    optimizer = bnb.optim.Adam8bit([parameter])

    def step() -> Tensor:
        for _ in range(_ADAM_STEPS):
            optimizer.step()
        return parameter

    return step


def time_adam(bench: Benchmark, count: int, dtype: str) -> Result:
    gradient = torch.randn(count, dtype=getattr(torch, dtype), device=bench.device)
    prepare = functools.partial(_adam, gradient)
    # bitsandbytes' encoder for the CPU rounds small states coarsely, which shows in their updates.
    tolerance = 0.02 if gradient.is_cuda else 0.2
    row = contest.compare(bench, Case(f"adam {dtype}", prepare, tolerance, _ROUNDS, _ADAM_STEPS))
    moved = int(count * (3 * gradient.itemsize + 2 * _STATE_BYTES))
    copied = min(moved // 2, _MOST_COPIED_BYTES)
    source = torch.randint(256, (copied,), dtype=torch.uint8, device=bench.device)
    target = torch.empty_like(source)
    copy_us = timer_for(bench.device).measure(lambda _: target.copy_(source), 1)["us"]
    copy_us *= moved / 2 / copied
    for side in filter(None, map(row.get, contest.SIDES)):
        us = side["busy_us" if gradient.is_cuda else "wall_us"]
        side["share_of_copy"] = us and copy_us / us
    return {**row, "parameters": count, "bytes": moved, "copy_us": copy_us}


def _int8_layer(codes: Tensor, scales: Tensor) -> Any:
    n, k = codes.shape
    layer = bnb.nn.Linear8bitLt(k, n, False, False, THRESHOLD, device="meta")
    layer.weight = bnb.nn.Int8Params(codes, False, False, CB=codes, SCB=scales)
    return layer.eval()


def _int8(weights: list[Tensor], scales: Tensor, x: Tensor) -> Step:
    modules = [_int8_layer(codes, scales) for codes in weights]

    @torch.no_grad()
    def step() -> Tensor:
        for module in modules:
            y: Tensor = module(x)
        return y

    return step


def time_int8(bench: Benchmark, shape: tuple[int, int], tokens: list[int]) -> Iterator[Result]:
    """In f16, which is what bitsandbytes computes in."""
    n, k = shape
    dense = layers.random_weight(shape, bench.device).half()
    with contest.switched(OURS):
        codes, scales, _ = bnb.functional.int8_vectorwise_quant(dense)
    weights = [codes.clone() for _ in range(copies_beyond_cache(bench.device, n * k))]
    for m in tokens:
        x = torch.randn(m, k, dtype=torch.float16, device=bench.device)
        x[:, torch.randperm(k)[:OUTLIER_COLUMNS]] += 3 * THRESHOLD
        used = weights if m < _MANY_TOKENS else weights[:2]
        prepare = functools.partial(_int8, used, scales, x)
        case = Case(f"int8 {n}x{k} M={m}", prepare, layers.PEER_TOLERANCE, _ROUNDS, len(used))
        yield {**contest.compare(bench, case), "n": n, "k": k, "m": m}
