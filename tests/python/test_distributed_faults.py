"""Ranks that die, stall or are interrupted, and the ways to start them.

Ranks import this module, so it must not import `support`, which touches the GPU.
"""

import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch.distributed as dist

import unmoat as um
from ranks import PATIENCE, free_port, in_processes, on_processes, on_threads

LONG = 10 * PATIENCE  # a timeout that no test outlasts


def _sum(comm):
    x = np.ones(5)
    comm.all_reduce(x, x)
    return x[0]


def test_nccl_585_a_rank_that_never_joins_is_named():
    def join(rank):
        with pytest.raises(um.Error, match="rank 2") as caught:
            um.distributed.init_process_group(3, rank, port=port, timeout=1, device="cpu")
        errors.append(caught.value)

    port, errors = free_port(), []
    other = threading.Thread(target=join, args=(1,))
    other.start()
    join(0)
    other.join()
    assert len(errors) == 2


def _lose_rank_2(comm, how, port):
    assert _sum(comm) == 3
    comm.barrier()
    if comm.rank == 2:
        os.kill(os.getpid(), signal.SIGKILL) if how == "killed" else os._exit(0)
    with pytest.raises(um.Error, match="rank 2"):
        _sum(comm)
    comm.close()
    with um.distributed.init_process_group(2, comm.rank, port=port) as survivors:
        return _sum(survivors)


@pytest.mark.parametrize("how", ["killed", "exits"])
def test_nccl_289_the_survivors_of_a_dead_rank_make_a_new_group(how):
    results = on_processes(3, _lose_rank_2, how, free_port(), dying=[2], timeout=LONG)
    assert results == [2, 2, None]


def test_ranks_that_disagree_on_a_count():
    def program(comm):
        x = np.ones(5 + comm.rank)
        with pytest.raises(um.Error, match=r"5 f64.*6 f64|6 f64.*5 f64"):
            comm.all_reduce(x, x)

    on_threads(2, program)


def _interrupt_soon():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()


def _wait_for_a_message(comm):
    """Round a ring of three, since two that each receive from the other are told so at once."""
    comm.recv(np.empty(1), (comm.rank + 1) % 3)


def _interrupt_a_call(comm):
    if comm.rank == 0:
        _interrupt_soon()
    with pytest.raises(um.Error if comm.rank else KeyboardInterrupt):
        _wait_for_a_message(comm)


def _interrupt_joining(rank):
    _interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        um.distributed.init_process_group(3, rank, port=free_port(), timeout=LONG)


def test_ctrl_c_ends_a_wait():
    on_processes(3, _interrupt_a_call, timeout=LONG)
    in_processes(2, _interrupt_joining)


def _handle_a_signal(comm):
    if comm.rank:
        time.sleep(0.4)
        return _sum(comm)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    total = _sum(comm)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return total


def test_a_signal_whose_handler_returns_harms_nothing():
    assert on_processes(2, _handle_a_signal) == [2, 2]


def test_closing_from_another_thread_ends_a_wait():
    def program(comm):
        if comm.rank == 0:
            threading.Timer(0.2, comm.close).start()
        with pytest.raises((um.Error, ValueError), match=r"rank 0|closed"):
            _wait_for_a_message(comm)

    on_threads(3, program)


def _fork_a_worker(comm):
    if not (child := os.fork()):
        try:
            comm.barrier()
        except ValueError as error:
            comm.close()
            os._exit("forked" not in str(error))
        os._exit(1)
    return os.waitpid(child, 0)[1], _sum(comm)


def test_a_forked_child_leaves_its_parents_communicator_alone():
    assert on_processes(2, _fork_a_worker) == [(0, 2), (0, 2)]


UNDER_TORCHRUN = """
import pathlib, sys
import numpy as np, unmoat as um
with um.distributed.init_process_group(timeout=60) as comm:
    x = np.array([comm.rank + 1])
    comm.all_reduce(x, x)
    pathlib.Path(sys.argv[1], f"{comm.rank} of {comm.ranks}").write_text(str(x[0]))
"""


def _torchrun(_, folder):
    from torch.distributed import run

    # torchrun shares this store; its own would listen on every address.
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    shared = {"multi_tenant": True, "wait_for_workers": False}
    store = dist.TCPStore("127.0.0.1", port, 1, True, master_listen_fd=listener.detach(), **shared)
    os.environ.update(
        PYTHONPATH=os.pathsep.join(filter(None, sys.path)), UNMOAT_PORT=str(free_port())
    )
    place = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={store.port}"]
    run.main([*place, "--no-python", sys.executable, "-c", UNDER_TORCHRUN, folder])


def test_under_torchrun(tmp_path):
    in_processes(1, _torchrun, str(tmp_path))
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {"0 of 2": "3", "1 of 2": "3"}


def _run_example(_, device, output):
    sys.argv = [str(Path(__file__).parents[2] / "examples/two_ranks.py"), "--device", device]
    with open(output, "w") as sys.stdout, pytest.raises(SystemExit) as caught:
        runpy.run_path(sys.argv[0], run_name="__main__")
    sys.stdout = sys.__stdout__
    return caught.value.code


def test_the_example_matches_one_rank(device, tmp_path):
    assert in_processes(1, _run_example, device, tmp_path / "output") == [False]
    errors = [float(line.split()[-1]) for line in (tmp_path / "output").read_text().splitlines()]
    assert len(errors) == 2
    assert max(errors) < 1e-5


@pytest.mark.parametrize(
    ("timeout", "ending"), [(1, "rank 1 did not join"), (600, "KeyboardInterrupt")]
)
def test_a_start_through_mpi_names_an_absent_rank_and_heeds_ctrl_c(timeout, ending):
    mpiexec = shutil.which("mpiexec.mpich") or pytest.skip("needs MPICH")
    script = f"""
import os, signal, unmoat as um
if um.distributed.init_process_group(use_mpi=True, device="cpu").rank:
    signal.pause()
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.alarm({timeout} > 1)
try:
    um.distributed.init_process_group(use_mpi=True, device="cpu", timeout={timeout})
except BaseException as error:
    print(repr(error), flush=True)
os._exit(1)
"""
    command = [mpiexec, "-n", "2", sys.executable, "-c", script]
    assert ending in subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
