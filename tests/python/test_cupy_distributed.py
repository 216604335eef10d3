"""cupyx.distributed on our collectives: on CuPy, and on a stand-in for it."""

import importlib
import inspect
import sys
import warnings
from pathlib import Path

import pytest

import unmoat as um
import unmoat.cupy
from cupy_stand_in import stand_in
from support import run_python
from unmoat._cli.comm import from_c
from unmoat._cli.comm.processes import free_port

PROGRAM = Path(__file__).with_name("cupy_ranks.py")


@pytest.fixture(params=["14.2.0", pytest.param("cupy", marks=pytest.mark.cuda)])
def library(request):
    if request.param == "cupy":
        pytest.importorskip("cupy")
    return request.param


@pytest.fixture(params=["13.6.0", "14.2.0"])
def _stand_in(request, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setattr(unmoat.cupy, "_timeout", unmoat.cupy._timeout)
    monkeypatch.setenv("CUPYX_DISTRIBUTED_PORT", str(free_port()))
    with stand_in(request.param):
        yield
        unmoat.cupy.uninstall()


def assert_both_ranks_end_quietly(*arguments):
    process = run_python(*arguments, env={"CUPYX_DISTRIBUTED_PORT": str(free_port())})
    assert process.stderr == ""
    assert sorted(process.stdout.splitlines()) == ["rank 0 is done", "rank 1 is done"]


def test_workers_forked_after_install(library):
    assert_both_ranks_end_quietly(PROGRAM, library, "fork")


def test_under_mpiexec_with_ranks_that_are_not_those_of_mpi(library):
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("mpi4py is not installed")
    try:
        mpi = from_c.find("openmpi")
    except FileNotFoundError as error:
        pytest.skip(f"Open MPI: {error}")
    command = [*mpi.launcher, "-n", "2", sys.executable]
    launch = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
    assert_both_ranks_end_quietly("-c", launch, *command, PROGRAM, library, "mpi")


@pytest.mark.usefixtures("_stand_in")
@pytest.mark.parametrize("imported_first", [False, True])
def test_install_imports_nothing_of_it_and_is_wholly_undone(imported_first):
    finders = list(sys.meta_path)
    if imported_first:
        with pytest.warns(UserWarning, match="nccl"):
            importlib.import_module("cupyx.distributed")
    unmoat.cupy.install()
    unmoat.cupy.install()
    assert ("cupyx.distributed" in sys.modules) == imported_first
    with warnings.catch_warnings(action="error"):
        distributed = importlib.import_module("cupyx.distributed")
    signature = inspect.signature(distributed.NCCLBackend.__init__, follow_wrapped=False)
    assert distributed.init_process_group(1, 0).rank == 0
    unmoat.cupy.uninstall()
    assert sys.meta_path == finders
    assert "unmoat" not in type(distributed.__loader__).__module__
    theirs = inspect.signature(distributed.NCCLBackend.__init__).parameters.values()
    ours = signature.parameters.values()
    assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in theirs]
    with pytest.raises(RuntimeError, match="NCCL is not available"):
        distributed.init_process_group(1, 0)
    with pytest.raises(RuntimeError, match="vendor"):
        distributed.NCCLBackend(1, 0)


@pytest.mark.usefixtures("_stand_in")
def test_a_missing_rank_is_named_within_the_timeout():
    with pytest.raises(ValueError, match="timeout is 0"):
        unmoat.cupy.install(timeout=0)
    unmoat.cupy.install(timeout=0.2)
    distributed = importlib.import_module("cupyx.distributed")
    with pytest.raises(um.Error, match="rank 1"):
        distributed.init_process_group(2, 0)
    with pytest.raises(ValueError, match="rank is 2 of 2"):
        distributed.NCCLBackend(2, 2)
