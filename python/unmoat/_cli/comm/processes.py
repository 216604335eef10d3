"""Ranks as processes. Rank 0 prints a line of JSON for each measurement."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import IO

from unmoat._cli.benchmark import Result

_DEADLINE_SECONDS = 600
_GRACE_SECONDS = 5


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _environment() -> dict[str, str]:
    return {
        "GLOO_SOCKET_IFNAME": "lo",
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "OMP_NUM_THREADS": "1",
        "UNMOAT_HOST": "127.0.0.1",
        "UNMOAT_PORT": str(free_port()),
    }


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()  # mpiexec passes this on to its ranks
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _lines(file: IO[str]) -> list[str]:
    file.seek(0)
    return [line for line in map(str.strip, file) if line.strip("-")]


def run(commands: Sequence[Sequence[str]]) -> list[Result]:
    """Runs all at once. If one fails, the rest are ended."""
    environment = _environment()
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(tempfile.TemporaryFile("a+"))
        errors = {}
        for command in commands:
            error = stack.enter_context(tempfile.TemporaryFile("a+", errors="replace"))
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=error, env=environment
            )
            stack.callback(_end, process)
            errors[process] = error
        deadline = time.monotonic() + _DEADLINE_SECONDS
        while errors:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the ranks did not end within {_DEADLINE_SECONDS} s")
            time.sleep(0.1)
            for process in [process for process in errors if process.poll() is not None]:
                said = " ".join(_lines(errors.pop(process))[-4:])
                if process.returncode:
                    raise RuntimeError(f"a rank ended with status {process.returncode}: {said}")
        return [json.loads(line) for line in _lines(output) if line.startswith("{")]
