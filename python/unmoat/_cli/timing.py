"""Timers. Each times `call(i)`, where i picks one of `copies` sets of weights."""

import gc
import itertools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any, Protocol

import torch

from unmoat import _devices, _native
from unmoat._frameworks.torch import FRAMEWORK

Call = Callable[[int], object]

_CACHE_MULTIPLE = 6
_LEAST_ROTATED_BYTES = 192 << 20  # a virtual machine may not report its whole cache
_MOST_COPIES = 256


def copies_beyond_cache(device: torch.device, size: int) -> int:
    """How many buffers of `size` bytes to rotate through, so that each is read from memory."""
    cache: int = _devices.describe(_devices.parse(device))["cache_bytes"]
    rotated = max(_CACHE_MULTIPLE * cache, _LEAST_ROTATED_BYTES)
    return min(max(math.ceil(rotated / size), 2), _MOST_COPIES)


def summarise(microseconds: list[float]) -> dict[str, float]:
    """The median, and the interquartile range as a share of it."""
    low, median, high = statistics.quantiles(microseconds, method="inclusive")
    return {"us": median, "spread": (high - low) / median}


class Timer(Protocol):
    def measure(self, call: Call, copies: int, capture: bool = True) -> dict[str, float]: ...


class HostTimer:
    _SECONDS = 0.25
    _LEAST_CALLS, _MOST_CALLS = 3, 200

    def measure(self, call: Call, copies: int, capture: bool = True) -> dict[str, float]:
        call(0)
        times: list[float] = []
        deadline = time.perf_counter() + self._SECONDS
        for index in range(1, self._MOST_CALLS + 1):
            start = time.perf_counter()
            call(index % copies)
            end = time.perf_counter()
            times.append((end - start) * 1e6)
            if end > deadline and index >= self._LEAST_CALLS:
                break
        return summarise(times)


def capture_graph(work: Callable[[], object], pool: Any = None) -> Any:
    """On the current stream. Collecting an old graph meanwhile would spoil the capture."""
    graph, was_collecting = torch.cuda.CUDAGraph(), gc.isenabled()
    gc.disable()
    try:
        graph.capture_begin(pool=pool)
        try:
            work()
        finally:
            graph.capture_end()
    finally:
        if was_collecting:
            gc.enable()
    return graph


class Recorder:
    """Captures CUDA graphs, without the garbage collection that torch.cuda.graph runs each time."""

    def __init__(self) -> None:
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._stream = torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()
        # A pool dies with its last graph; this one keeps its memory for the next.
        self._anchor = self._capture(lambda: torch.zeros(1, device="cuda"))

    def _capture(self, work: Callable[[], object]) -> Any:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            return capture_graph(work, self._pool)

    def record(self, work: Callable[[], object], warm_up: Callable[[], object]) -> Any:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):  # libraries set up for each stream
            warm_up()
        try:
            return self._capture(work)
        except Exception:
            self._start_afresh()  # a failed capture can leave its stream and pool unusable
            raise


def event_times(work: Callable[[], object], runs: int) -> list[float]:
    """Microseconds on the device. Runs are queued back to back, which hides their launch."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(runs + 1)]
    work()
    events[0].record()
    for event in events[1:]:
        work()
        event.record()
    events[-1].synchronize()
    return [start.elapsed_time(end) * 1e3 for start, end in itertools.pairwise(events)]


class GraphTimer:
    _SHORTEST_RUN_US, _LONGEST_RUN_US = 2e3, 10e3
    _SLOW_CALL_US = 400
    _RUNS = 7
    # Large products run the card into its power limit, and its clock takes a moment to recover.
    # Without a rest, whatever is timed next pays for them.
    _REST_SECONDS = 0.05

    def __init__(self) -> None:
        self._recorder = Recorder()

    def measure(self, call: Call, copies: int, capture: bool = True) -> dict[str, float]:
        estimate = max(min(event_times(lambda: call(0), 2)), 1.0)
        calls = copies * math.ceil(self._SHORTEST_RUN_US / (estimate * copies))
        if estimate > self._SLOW_CALL_US:  # not limited by memory, so it need not rotate fully
            calls = min(calls, max(int(self._LONGEST_RUN_US / estimate), 2))

        def work() -> None:
            for index in range(calls):
                call(index % copies)

        run = self._recorder.record(work, lambda: call(0)).replay if capture else work
        time.sleep(self._REST_SECONDS)
        return summarise([us / calls for us in event_times(run, self._RUNS)])


class QueueTimer:
    """For calls that are long enough to hide their launch, or that wait for the device."""

    _SECONDS = 0.02
    _LEAST_RUNS, _MOST_RUNS = 3, 25

    def measure(self, call: Call, copies: int, capture: bool = True) -> dict[str, float]:
        turns = itertools.cycle(range(copies))
        times = event_times(lambda: call(next(turns)), self._LEAST_RUNS)
        runs = min(int(self._SECONDS * 1e6 / max(min(times), 1.0)), self._MOST_RUNS)
        if runs > self._LEAST_RUNS:
            times = event_times(lambda: call(next(turns)), runs)
        return summarise(times)


def timer_for(device: torch.device) -> Timer:
    return GraphTimer() if device.type == "cuda" else HostTimer()


def time_read(timer: Timer, device: torch.device, size: int, copies: int) -> dict[str, Any]:
    """The floor of a kernel that must read `size` bytes."""
    words = torch.empty(math.ceil(size / 8), dtype=torch.int64, device=device).random_()
    noise = words.view(torch.uint8)[:size]
    buffers = [noise, *(noise.clone() for _ in range(copies - 1))]

    def scan(index: int) -> None:
        view = FRAMEWORK.view(buffers[index], "the buffer")
        _native.memory_scan(view, FRAMEWORK.stream(view[1]))

    return {**timer.measure(scan, copies), "bytes": size}
