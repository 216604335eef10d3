"""Our back end of torch.distributed, or another. Each rank runs this module as a program."""

import datetime
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.distributed as dist

import unmoat.distributed.torch  # noqa: F401  registers the back end
from unmoat._cli.benchmark import Result
from unmoat._cli.comm import processes
from unmoat._cli.comm.problems import OPERATIONS, Problem, make_inputs
from unmoat._cli.timing import summarise

_RUNS = 7
_RUN_US = 10e3
_TRIAL_CALLS = 5


def measure(backend: str, ranks: int, sizes: Sequence[int]) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        command = sys.executable, "-m", __name__, backend, f"file://{folder}/store"
        commands = [[*command, *map(str, (ranks, rank, *sizes))] for rank in range(ranks)]
        return processes.run(commands)


def _slowest_us(call: Callable[[], object], calls: int) -> float:
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    us = torch.tensor([(time.perf_counter() - start) * 1e6 / calls], dtype=torch.float64)
    dist.all_reduce(us, dist.ReduceOp.MAX)
    return us.item()


def _measure(problem: Problem, inputs: torch.Tensor, rank: int) -> Result:
    source = inputs[rank, : problem.in_count].clone()
    call: Callable[[], object]
    if problem.operation == "all_reduce":
        out, call = source, partial(dist.all_reduce, source)
    else:
        out = torch.full((problem.out_count,), math.nan)
        gather = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor
        call = partial(gather, out, source)
    call()
    problem.check(inputs, rank, out)
    source.zero_()  # sums in place would grow without bound
    calls = math.ceil(_RUN_US / _slowest_us(call, _TRIAL_CALLS))
    return summarise([_slowest_us(call, calls) for _ in range(_RUNS)])


def _be_rank(backend: str, store: str, ranks: int, rank: int, *sizes: int) -> None:
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group(backend, store, timeout, ranks, rank)
    inputs = make_inputs(ranks, max(sizes), torch.device("cpu"))
    for problem in (Problem(operation, ranks, size) for operation in OPERATIONS for size in sizes):
        result = _measure(problem, inputs, rank)
        if rank == 0:
            print(json.dumps(problem._asdict() | result), flush=True)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    _be_rank(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
