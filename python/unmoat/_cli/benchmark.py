"""What the benchmarks share: their setting, their output, and surviving one failed measurement."""

import argparse
import functools
import json
import sys
from collections.abc import Callable
from typing import Any

import torch

import unmoat as um
from unmoat import _devices
from unmoat._cli import four_bit_peers, one_line, peer, triton_peer
from unmoat._cli.machine import choose_device

OURS = "unmoat"
TRITON = "triton_kernels"

Result = dict[str, Any]

# The version of each peer that may be missing.
OptionalPeers = dict[str, Callable[[torch.device], str]]
_OPTIONAL_PEERS: OptionalPeers = {
    "bitsandbytes": lambda _: peer.library().__version__,
    TRITON: triton_peer.version,
    **{name: functools.partial(four_bit_peers.version, name) for name in four_bit_peers.MAKERS},
}


class Benchmark:
    def __init__(
        self, arguments: argparse.Namespace, optional: OptionalPeers = _OPTIONAL_PEERS
    ) -> None:
        self.device = choose_device(arguments)
        self.peers = list(arguments.peers)
        self._as_json = arguments.json
        self._our_failures: list[str] = []
        versions = {OURS: um.__version__, "torch": str(torch.__version__)}
        left_out = {}
        for name in sorted(optional.keys() & self.peers):
            try:
                versions[name] = optional[name](self.device)
            except Exception as error:
                left_out[name] = one_line(error)
        self.peers = [name for name in self.peers if name not in left_out]
        info = _devices.describe(_devices.parse(self.device))
        threads = torch.get_num_threads()
        self.report: Result = {
            "device": info,
            "threads": threads,
            "versions": versions,
            "left_out": left_out,
            "failures": [],
        }
        detail = f"{threads} threads" if self.device.type == "cpu" else f"driver {info['driver']}"
        software = ", ".join(f"{name} {version}" for name, version in versions.items())
        self.say(f"{info['name']} ({info['architecture']}, {detail}); {software}")
        for name, reason in left_out.items():
            self.say(f"{name} is left out: {reason}")
        torch.manual_seed(0)

    def say(self, line: str = "") -> None:
        print(line, file=sys.stderr if self._as_json else sys.stdout, flush=True)

    def check_kernel(self, operation: str, kernel: str | None) -> None:
        if kernel not in (None, *(known := um.kernels(operation, self.device))):
            raise ValueError(f"kernel {kernel!r} is not one of {', '.join(known)}")

    def attempt(self, who: str, what: str, work: Callable[..., Any], *arguments: Any) -> Any:
        """The result of `work`; or None, with the failure recorded."""
        try:
            return work(*arguments)
        except Exception as error:
            failure = f"{who}, {what}: {one_line(error)}"
            self.report["failures"].append(failure)
            if who == OURS:
                self._our_failures.append(failure)
            self.say(f"FAILED {failure}")
            return None

    def finish(self) -> int:
        if self._as_json:
            print(json.dumps(self.report, indent=1), flush=True)
        if self._our_failures:
            raise um.Error(f"{len(self._our_failures)} failed; the first: {self._our_failures[0]}")
        return 0


def cell(value: float | None, width: int, style: str = ".1f") -> str:
    return ("-" if value is None else format(value, style)).rjust(width)
