"""A destination that appears whole or not at all."""

import contextlib
import errno
import fcntl
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

from unmoat._checkpoints.reading import SUFFIX


def is_lone_file(destination: Path) -> bool:
    return destination.name.endswith(SUFFIX)


def check_free(destination: Path) -> None:
    """An empty folder counts as free, if a rename can replace it."""
    if not os.path.lexists(destination):
        return
    is_folder = destination.is_dir() and not is_lone_file(destination)
    if not is_folder or any(destination.iterdir()):
        raise FileExistsError(f"{destination} exists; remove it, or choose another name")
    if destination.is_symlink() or destination.is_mount() or destination.samefile("."):
        raise FileExistsError(f"{destination} cannot be replaced; name a new folder inside it")


@contextlib.contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yields a hidden folder to fill. It, or for a lone file its namesake there, is then moved."""
    check_free(destination)
    stage = destination.with_name(f".{destination.name}.unmoat-partial")
    try:
        with _exiting_on_signals(), _claimed(stage):
            yield stage
            for path in (*stage.rglob("*"), stage):
                _sync(path)  # some file systems report a full disk only now
            _publish(stage, destination)
    except OSError as error:
        cause = error.strerror or str(error)
        if error.filename and not str(error.filename).startswith(str(stage)):
            cause = f"{error.filename}: {cause}"
        raise OSError(f"cannot write {destination}: {cause}") from error


@contextlib.contextmanager
def _claimed(stage: Path) -> Iterator[None]:
    """The lock dies with its process, which tells a killed run's remains from a live run."""
    stage.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(stage, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)

    def is_ours() -> bool:
        return stage.exists() and os.path.samestat(os.fstat(descriptor), stage.stat())

    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_taken = not is_ours()
        except OSError as error:
            # Where folders cannot be locked, as on NFS, only an empty one is known to be free.
            is_taken = isinstance(error, BlockingIOError) or any(stage.iterdir())
        if is_taken:
            raise OSError(f"another run is writing it, in {stage}")
        try:
            for path in stage.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            yield
        finally:
            if is_ours():
                shutil.rmtree(stage, ignore_errors=True)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """By default these end the process with no clean-up."""

    def leave(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, leave))
        yield


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # not every file system can
            raise
    finally:
        os.close(descriptor)


def _publish(stage: Path, destination: Path) -> None:
    if not is_lone_file(destination):
        stage.rename(destination)  # fails if anything but an empty folder has appeared there
        return
    try:
        os.link(stage / destination.name, destination)  # unlike a rename, it replaces nothing
    except OSError:
        check_free(destination)
        (stage / destination.name).rename(destination)
