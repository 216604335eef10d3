"""Times the same bitsandbytes code with our plug-in on and off."""

import gc
import math
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from unmoat import _bitsandbytes
from unmoat._cli.benchmark import OURS, Benchmark, Result
from unmoat._cli.layers import check_close
from unmoat._cli.machine import wait
from unmoat._cli.timing import summarise

STOCK = "bitsandbytes"
SIDES = (STOCK, OURS)

Step: TypeAlias = Callable[[], Tensor]


class Case(NamedTuple):
    name: str
    prepare: Callable[[], Step]  # called for each side, and must start both alike
    tolerance: float  # between the results of their second steps
    rounds: int
    calls: int = 1  # that a step makes; times are for one
    weighed: bool = False  # whether to measure peak memory, on a GPU


def switched(who: str) -> AbstractContextManager[None]:
    return _bitsandbytes.switched(who == OURS)


def busy_microseconds(spans: Iterable[tuple[int, int]]) -> float:
    """Of spans in nanoseconds. A kernel may start before the last one ends; that counts once."""
    total = reached = 0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total / 1e3


def gpu_microseconds(work: Callable[[], object]) -> float:
    """By the profiler, since code that waits for the device cannot be captured in a graph."""
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as session:
        work()
        torch.cuda.synchronize()
    recorder: Any = session.profiler  # its raw events; parsing them would take seconds
    spans = [
        (event.start_ns(), event.start_ns() + event.duration_ns())
        for event in recorder.kineto_results.events()
        if event.device_type().name == "CUDA" and not event.is_user_annotation()
    ]
    if not spans:
        raise RuntimeError("PyTorch's profiler saw no work on the GPU")
    return busy_microseconds(spans)


def host_microseconds(work: Callable[[], object], device: torch.device) -> tuple[float, float]:
    """Wall time, and the CPU time of all threads."""
    wait(device)
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wait(device)
    return (time.perf_counter() - wall) * 1e6, (time.process_time() - cpu) * 1e6


def _peak_bytes(who: str, case: Case) -> int:
    gc.collect()
    with switched(who):
        step = case.prepare()
        step()
        torch.cuda.reset_peak_memory_stats()
        step()
    return torch.cuda.max_memory_allocated()


class _Side:
    def __init__(self, who: str, case: Case, device: torch.device) -> None:
        self._who, self._case, self._device = who, case, device
        self._times: list[tuple[float, float]] = []
        with switched(who):
            self._step = case.prepare()
            self._step()
            _bitsandbytes.calls.clear()
            self.answer = _sample(self._step().detach()).to("cpu", torch.float32, copy=True)
        self._calls = dict(_bitsandbytes.calls)
        if bool(self._calls) != (who == OURS):
            raise RuntimeError(f"the plug-in served {self._calls or 'no call'}")

    def time_step(self) -> None:
        with switched(self._who):
            self._times.append(host_microseconds(self._step, self._device))

    def gpu_time(self) -> float:
        with switched(self._who):
            return gpu_microseconds(self._step) / self._case.calls

    def result(self) -> Result:
        wall, cpu = (summarise(list(times)) for times in zip(*self._times, strict=True))
        return {
            "wall_us": wall["us"] / self._case.calls,
            "spread": wall["spread"],
            "busy_us": cpu["us"] / self._case.calls,
            "calls": self._calls,
        }


def _sample(answer: Tensor) -> Tensor:
    """Of a large result, so that the host need not compare it all."""
    return answer.flatten()[:: math.ceil(answer.numel() / 2**20) | 1]


def compare(bench: Benchmark, case: Case) -> Result:
    """A result for each side, or None. `busy_us` is GPU time on a GPU, and otherwise CPU time."""
    row: Result = {"case": case.name, **dict.fromkeys(SIDES)}
    sides: dict[str, _Side] = {}
    peaks = dict.fromkeys(SIDES)
    if case.weighed and bench.device.type == "cuda":  # first, while neither side holds memory
        peaks = {who: bench.attempt(who, case.name, _peak_bytes, who, case) for who in SIDES}
    for who in SIDES:
        if side := bench.attempt(who, case.name, _Side, who, case, bench.device):
            sides[who] = side
    if len(sides) == len(SIDES):
        answers = sides[OURS].answer, sides[STOCK].answer
        row["difference"] = bench.attempt(OURS, case.name, check_close, *answers, case.tolerance)
        if row["difference"] is None:
            del sides[OURS]
    for _ in range(case.rounds):  # taking turns spreads any drift of the machine evenly
        for side in sides.values():
            side.time_step()
    for who, side in sides.items():
        row[who] = {**side.result(), "peak_bytes": peaks[who]}
        if bench.device.type == "cuda":
            row[who]["busy_us"] = bench.attempt(who, f"{case.name}, GPU time", side.gpu_time)
    return row


def ratio(row: Result, measure: str) -> float | None:
    """Above 1 if the plug-in does better."""
    ours, stock = ((row[who] or {}).get(measure) for who in (OURS, STOCK))
    return stock / ours if ours and stock else None
