"""Ranks as streams of one GPU, each with its calls in a graph of its own."""

import contextlib
import gc
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from unmoat._cli.benchmark import Result
from unmoat._cli.comm.problems import MIB, OPERATIONS, Problem, make_inputs
from unmoat._cli.comm.team import Team
from unmoat._cli.timing import capture_graph, event_times, summarise

# Each way to reach the peers' outputs, and what must be turned off to take it.
PATHS = {"direct": "", "scratch": "direct"}

_COPIED_BYTES = 512 * MIB
_GRAPH_TRAFFIC_BYTES = 4096 * MIB
_LEAST_CALLS, _MOST_CALLS = 4, 200
_RUNS = 7


def copy_bytes_per_us(device: torch.device) -> float:
    """Counting those read and those written."""
    source = make_inputs(1, _COPIED_BYTES, device)
    target = torch.empty_like(source)
    return 2 * _COPIED_BYTES / summarise(event_times(lambda: target.copy_(source), _RUNS))["us"]


def _capture(
    team: Team, rank: int, problem: Problem, source: torch.Tensor, out: torch.Tensor, calls: int
) -> Any:
    def work() -> None:
        for _ in range(calls):
            team.call(rank, problem, source, out)

    with team.on_stream(rank):
        return capture_graph(work)


def _measure(team: Team, problem: Problem, inputs: torch.Tensor, room: torch.Tensor) -> Result:
    calls = min(max(_GRAPH_TRAFFIC_BYTES // problem.least_traffic, _LEAST_CALLS), _MOST_CALLS)
    outputs = room[:, : problem.out_count].fill_(math.nan)
    graphs = [
        _capture(team, rank, problem, inputs[rank, : problem.in_count], outputs[rank], calls)
        for rank in range(team.ranks)
    ]
    team.each(lambda rank: graphs[rank].replay())
    team.wait()
    for rank, out in enumerate(outputs):
        problem.check(inputs, rank, out)
    # The untimed first run of each takes up the skew of the launches.
    times = team.each(lambda rank: event_times(graphs[rank].replay, _RUNS))
    team.wait()
    slowest = max((summarise([us / calls for us in runs]) for runs in times), key=lambda t: t["us"])
    return {**slowest, "calls": calls}


def measure(
    device: torch.device, ranks: int, path: str, sizes: Sequence[int]
) -> Iterator[tuple[Problem, Result]]:
    inputs = make_inputs(ranks, max(sizes), device)
    room = torch.empty(ranks, inputs.numel(), device=device)
    gc.collect()  # garbage that holds device memory would wait for the device as it goes
    with contextlib.closing(Team(ranks, device, PATHS[path])) as team:
        if (info := team.comms[0].info())["device_engine"] != "channels":
            raise RuntimeError(f"the ranks have the engine {info['device_engine']}: {info['note']}")
        for operation in OPERATIONS:
            for size in sizes:
                problem = Problem(operation, ranks, size)
                yield problem, _measure(team, problem, inputs, room)
