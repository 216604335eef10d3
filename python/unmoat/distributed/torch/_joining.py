"""Start-up through PyTorch's store."""

import itertools
import threading
import time

from torch._C._distributed_c10d import Store

from unmoat import _native
from unmoat.distributed._endpoint import Endpoint, Options

_FIRST_PAUSE, _LONGEST_PAUSE = 0.0005, 0.02  # in seconds


def join(
    store: Store,
    name: str,
    members: list[int],
    rank: int,
    timeout: float,
    closed: threading.Event,
) -> Endpoint:
    """Makes a group of `members`, which are ranks of the process group, as `rank` is."""
    rounds = itertools.count()

    def all_gather(own: bytes) -> bytes:
        prefix = f"unmoat/{name}/{next(rounds)}"
        keys = {member: f"{prefix}/{member}" for member in members}
        store.set(keys[rank], own)  # type: ignore[arg-type]
        _wait_for(store, keys, timeout, closed)
        stack = b"".join(store.get(key) for key in keys.values())
        # A later group may have this name, and must not find these values.
        if store.add(f"{prefix}/read", 1) % len(members) == 0:
            for key in keys.values():
                store.delete_key(key)
        return stack

    return Endpoint(Options(len(members), members.index(rank), timeout, all_gather=all_gather))


def _wait_for(store: Store, keys: dict[int, str], timeout: float, closed: threading.Event) -> None:
    """A store's own wait would lock it against our other threads, and name no rank."""
    deadline, pause = time.monotonic() + timeout, _FIRST_PAUSE
    while not store.check(list(keys.values())):
        if time.monotonic() > deadline:
            missing = (f"rank {rank}" for rank, key in keys.items() if not store.check([key]))
            raise _native.Error(f"{', '.join(missing)} did not join within {timeout:g} s")
        if closed.wait(pause):
            raise _native.Error("the process group was destroyed")
        pause = min(2 * pause, _LONGEST_PAUSE)
