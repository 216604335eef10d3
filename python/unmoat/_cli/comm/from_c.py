"""The extension's loop in C, which times us and an MPI in turn, under that MPI's own launcher."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from unmoat._cli.benchmark import OURS, Result
from unmoat._cli.comm import processes
from unmoat._cli.timing import summarise

_ROUND_SECONDS = 0.01


class _Family(NamedTuple):
    marks: tuple[str, ...]  # in what its launcher says of its version
    libraries: tuple[str, ...]
    options: tuple[str, ...]  # for a rank on each core


FAMILIES = {
    "mpich": _Family(("HYDRA",), ("libmpich.so.12", "libmpi.so.12"), ("-bind-to", "core")),
    "openmpi": _Family(
        ("OpenRTE", "Open MPI"),
        ("libmpi.so.40",),
        ("--allow-run-as-root", "--oversubscribe", "--bind-to", "core:overload-allowed"),
    ),
}


class Mpi(NamedTuple):
    launcher: tuple[str, ...]
    library: str
    version: str


def _library(family: _Family, launcher: str) -> str:
    """The one that was installed with the launcher, or "" for the system's."""
    prefix = Path(os.path.realpath(launcher)).parents[1]
    paths = (prefix / folder / name for name in family.libraries for folder in ("lib", "lib64"))
    return next((str(path) for path in paths if path.exists()), "")


def find(name: str) -> Mpi:
    family = FAMILIES[name]
    for launcher in filter(None, map(shutil.which, (f"mpiexec.{name}", "mpiexec"))):
        said = subprocess.run([launcher, "--version"], capture_output=True, text=True, timeout=60)
        if any(mark in said.stdout for mark in family.marks):
            version = next((word for word in said.stdout.split() if word[0].isdigit()), "unknown")
            return Mpi((launcher, *family.options), _library(family, launcher), version)
    raise FileNotFoundError("its mpiexec is not on the PATH")


def measure(mpi: Mpi | None, ranks: int, sizes: Sequence[int]) -> list[Result]:
    """Each row has our time, and under "mpi" the other's."""
    arguments = mpi is not None, tuple(sizes), _ROUND_SECONDS
    rank = sys.executable, "-c", f"from unmoat import _native; _native.time_collectives{arguments}"
    if mpi:
        commands = [
            ["env", f"UNMOAT_MPI_LIBRARY={mpi.library}", *mpi.launcher, "-n", str(ranks), *rank]
        ]
    else:
        commands = [["env", f"RANK={r}", f"WORLD_SIZE={ranks}", *rank] for r in range(ranks)]
    rows = processes.run(commands)
    for row in rows:
        if row["ranks"] != ranks:
            raise RuntimeError(f"the launcher joined {row['ranks']} ranks, not {ranks}")
        for who in (OURS, "mpi"):
            row[who] = summarise([1e6 * seconds for seconds in row[who]]) if row.get(who) else None
    return rows
