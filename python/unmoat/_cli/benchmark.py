"""What the benchmarks share: their setting, their output, and surviving one failed measurement."""

import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

import torch

import unmoat as um
from unmoat import _devices
from unmoat._cli import one_line, peer
from unmoat._cli.machine import choose_device

OURS = "unmoat"

Result = dict[str, Any]


class Benchmark:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.device = choose_device(arguments)
        self.peers = list(arguments.peers)
        self._as_json = arguments.json
        self._our_failures: list[str] = []
        versions = {OURS: um.__version__, "torch": str(torch.__version__)}
        left_out = {}
        if "bitsandbytes" in self.peers:
            try:
                versions["bitsandbytes"] = peer.library().__version__
            except Exception as error:
                self.peers.remove("bitsandbytes")
                left_out["bitsandbytes"] = one_line(error)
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
