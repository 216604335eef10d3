"""The memory that a communicator holds, after a small message and after a large one."""

import contextlib
import math
import os
from collections.abc import Sequence
from pathlib import Path

import torch

from unmoat._cli.benchmark import Result
from unmoat._cli.comm.problems import Problem, make_inputs
from unmoat._cli.comm.team import Team


def _bytes_in_use(device: torch.device) -> int:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        return total - free
    resident_pages = Path("/proc/self/statm").read_text().split()[1]
    return int(resident_pages) * os.sysconf("SC_PAGE_SIZE")


def _reduce(team: Team, problem: Problem, inputs: torch.Tensor, outputs: torch.Tensor) -> None:
    sources, targets = inputs[:, : problem.in_count], outputs[:, : problem.in_count]
    team.each(lambda rank: team.call(rank, problem, sources[rank], targets[rank]))
    team.wait()


def measure(device: torch.device, ranks: int, sizes: Sequence[int]) -> list[Result]:
    """Bytes for each rank: as the communicator reports them, and as the system counts them."""
    inputs = make_inputs(ranks, max(sizes), device)
    outputs = torch.full_like(inputs, math.nan)
    problems = [Problem("all_reduce", ranks, size) for size in (min(sizes), max(sizes))]
    rows = []
    # Direct stores would need no scratch. A first team loads the kernels and starts the threads.
    Team(ranks, device).close()
    before = _bytes_in_use(device)
    with contextlib.closing(Team(ranks, device, "direct")) as team:
        for problem in problems:
            _reduce(team, problem, inputs, outputs)
            rows.append(
                {
                    "device": str(device),
                    **problem._asdict(),
                    "reported_bytes": team.comms[0].info()["scratch_bytes"],
                    "measured_bytes": (_bytes_in_use(device) - before) // ranks,
                }
            )
    for rank, out in enumerate(outputs):
        problems[-1].check(inputs, rank, out)
    return rows
