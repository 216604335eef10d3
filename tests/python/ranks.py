"""Ranks as threads or processes. This touches no GPU, and nor may what a process of it imports."""

import multiprocessing
import socket
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

import unmoat as um

PATIENCE = 120  # in seconds
each_count = pytest.mark.parametrize("ranks", [1, 2, 3, 4, 8])

# One server imports these, and every rank is forked from it.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["pytest", "scipy.sparse", "torch._dynamo", "unmoat.distributed.torch"]
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def with_communicator(rank, ranks, port, options, program, *arguments):
    options = {"timeout": PATIENCE / 2, **options}
    with um.distributed.init_process_group(ranks, rank, port=port, **options) as comm:
        return program(comm, *arguments)


def on_threads(ranks, program, *arguments, **options):
    """What `program(comm, *arguments)` gives on each rank."""
    rest = ranks, free_port(), {"device": "cpu", **options}, program, *arguments
    with ThreadPoolExecutor(ranks) as pool:
        futures = [pool.submit(with_communicator, rank, *rest) for rank in range(ranks)]
    errors = [error for future in futures if (error := future.exception())]
    if errors:  # the cause, rather than the other ranks' reports of it
        raise min(errors, key=lambda error: isinstance(error, um.Error))
    return [future.result() for future in futures]


def _report(pipe, program, *arguments):
    try:
        pipe.send((program(*arguments), None))
    except BaseException:
        pipe.send((None, traceback.format_exc()))


def in_processes(ranks, program, *arguments, dying=()):
    """What `program(rank, *arguments)` gives in each; None for the ranks that are to die."""
    processes, pipes, reports = [], [], []
    try:
        for rank in range(ranks):
            ours, theirs = _CONTEXT.Pipe(duplex=False)
            process = _CONTEXT.Process(target=_report, args=(theirs, program, rank, *arguments))
            process.start()
            theirs.close()
            processes.append(process)
            pipes.append(ours)
        deadline = time.monotonic() + PATIENCE
        for rank, pipe in enumerate(pipes):
            try:
                answers = pipe.poll(max(deadline - time.monotonic(), 0))
                reports.append(pipe.recv() if answers else (None, "it hangs"))
            except EOFError:
                reports.append((None, None if rank in dying else "it died"))
    finally:
        for process in processes:
            process.kill()
            process.join()
    failures = [f"rank {rank}: {why}" for rank, (_, why) in enumerate(reports) if why]
    assert not failures, "\n".join(failures)
    return [result for result, _ in reports]


def on_processes(ranks, program, *arguments, dying=(), **options):
    rest = ranks, free_port(), options, program, *arguments
    return in_processes(ranks, with_communicator, *rest, dying=dying)
