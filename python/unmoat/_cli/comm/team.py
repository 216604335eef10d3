"""Ranks as threads of this process."""

import contextlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from unmoat import distributed
from unmoat._cli.comm.problems import Problem
from unmoat._cli.comm.processes import free_port

_T = TypeVar("_T")
_DISABLE = "UNMOAT_COMM_DISABLE"
_TIMEOUT_SECONDS = {"cuda": 10, "cpu": 120}


@contextlib.contextmanager
def _disabled(feature: str) -> Iterator[None]:
    before = os.environ.get(_DISABLE)
    os.environ[_DISABLE] = ",".join(filter(None, (before, feature)))
    try:
        yield
    finally:
        del os.environ[_DISABLE]
        if before is not None:
            os.environ[_DISABLE] = before


class Team:
    """On a GPU a rank's kernel spins until the others' run. From the first rank's launch to the
    last's, nothing may allocate, load a kernel or wait for the device."""

    def __init__(self, ranks: int, device: torch.device, disable: str = "") -> None:
        self.ranks, self._device = ranks, device
        self.streams = [torch.cuda.Stream(device) for _ in range(ranks) if device.type == "cuda"]
        self._threads = ThreadPoolExecutor(ranks)
        meeting = "127.0.0.1", free_port(), _TIMEOUT_SECONDS[device.type]
        with _disabled(disable):
            self.comms = self.each(
                lambda rank: distributed.init_process_group(ranks, rank, *meeting, device=device)
            )

    def on_stream(self, rank: int) -> contextlib.AbstractContextManager[Any]:
        return torch.cuda.stream(self.streams[rank]) if self.streams else contextlib.nullcontext()

    def each(self, work: Callable[[int], _T]) -> list[_T]:
        """`work(rank)` on every rank at once, after all that this thread has queued."""

        def as_rank(rank: int) -> _T:
            if self.streams:
                torch.cuda.set_device(self._device)
            with self.on_stream(rank):
                return work(rank)

        if self.streams:
            torch.cuda.synchronize(self._device)
        futures = [self._threads.submit(as_rank, rank) for rank in range(self.ranks)]
        for future in futures:
            future.exception()  # so that no rank is still at work when one's error is raised
        return [future.result() for future in futures]

    def call(self, rank: int, problem: Problem, source: torch.Tensor, out: torch.Tensor) -> None:
        if problem.operation == "all_reduce":
            self.comms[rank].all_reduce(source, out)
        else:
            self.comms[rank].all_gather(source, out, problem.in_count)

    def wait(self) -> None:
        """Raises any fault."""
        self.each(lambda rank: self.comms[rank].wait())

    def close(self) -> None:
        for comm in self.comms:
            comm.close()
        self._threads.shutdown()
