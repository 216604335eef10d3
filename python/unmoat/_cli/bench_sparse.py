"""`unmoat bench sparse`: sparse algebra beside the floor and the peers, a row as it arrives."""

import argparse
import itertools
from functools import partial
from typing import Any

import torch

from unmoat._cli import tables
from unmoat._cli.benchmark import OURS, Benchmark, Result, cell
from unmoat._cli.machine import choose_device
from unmoat._cli.sparse import verdicts
from unmoat._cli.sparse.cases import cases
from unmoat._cli.sparse.cusparse import CuSparse
from unmoat._cli.sparse.host_peers import Mkl, SciPy
from unmoat._cli.sparse.measuring import Contest

_PEERS: dict[str, Any] = {"cusparse": CuSparse, "mkl": Mkl, "scipy": SciPy}
_USUAL_PEERS = {"cuda": ["cusparse"], "cpu": ["mkl", "scipy"]}
_ENTRIES = {"cuda": 1 << 26, "cpu": 1 << 25}
_ENTRY_BYTES = 8
_GROWING = ("spmv", "spmm", "spgemm", "add", "transpose")
_GROWTH, _GROWTH_START = 10, 0.2  # the smaller size is this share of the usual one


def _megabytes(result: Result | None) -> str:
    size = (result or {}).get("extra_bytes")
    return cell(None if size is None else size / 1e6, 9)


def _describe(row: Result) -> str:
    peer, skipped = row["peer"] or {}, row["skipped"].items()
    notes = [peer["algorithm"]] if peer else []
    if "untimed_us" in peer:
        notes.append(f"after {peer['untimed_us']:.0f} of estimates")
    notes += [f"skipped {name}: {reason}" for name, reason in skipped]
    return (
        f"{row['case']:<27}{row['matrix']:<10}{row['entries'] / 1e6:8.1f}"
        + tables.times(row, OURS, "floor", "peer")
        + tables.ratios(row, "floor", "peer")
        + _megabytes(row[OURS])
        + _megabytes(row["peer"])
        + tables.spread_and_kernel(row)
        + (f" ({'; '.join(notes)})" if notes else "")
    )


def _speed(bench: Benchmark, contest: Contest, entries: int, operation: str, kind: str) -> None:
    for case in cases(operation, kind, entries, bench.device):
        row = contest.row(kind, case)
        bench.report["speed"].append(row)
        bench.say(_describe(row))


def _growth(bench: Benchmark, contest: Contest, entries: int, operation: str, kind: str) -> None:
    results = []
    for times in (1, _GROWTH):
        case = next(cases(operation, kind, int(entries * _GROWTH_START) * times, bench.device))
        result = contest.ours(f"{case.name}, {kind}, {times} times the size", case.problem)
        if result is None:
            return
        results.append({**result, "entries": case.problem.a.entries})
    small, large = results
    bench.report["growth"].append(
        {"case": case.name, "matrix": kind, "small": small, "large": large}
    )
    keys = "entries", "bytes", "us", "extra_bytes"
    factors = "".join(cell(large[key] / small[key] if small[key] else None, 9) for key in keys)
    bench.say(f"{case.name:<27}{kind:<10}{factors}{large['us']:11.1f}{_megabytes(large)}")


def _say_speed_heading(bench: Benchmark) -> None:
    bench.say("\nMicroseconds, in f32 unless it says otherwise; x is our speed over the other's.")
    bench.say("The peer is its best algorithm, analysed beforehand; only an addition that is not")
    bench.say("planned has its entries counted in the time. Ours includes the analysis in SpGEMM")
    bench.say("and addition unless planned. MB is analysis and workspace; on the CPU, analysis.")
    first = f"{'':<27}{'matrix':<10}{'Mentries':>8}"
    heading = tables.heading(first, (OURS, "floor", "peer"), ("floor", "peer"))
    bench.say(f"{heading}{'our MB':>9}{'peer MB':>9} spread  kernel")


def _say_growth_heading(bench: Benchmark) -> None:
    bench.say(f"\nHow many times each grows at {_GROWTH} times the size; bytes are in and out.")
    factors = "".join(f"{name:>9}" for name in ("entries", "bytes", "time", "memory"))
    bench.say(f"{'':<27}{'matrix':<10}{factors}{'large, us':>11}{'MB':>9}")


def _start(arguments: argparse.Namespace) -> tuple[Benchmark, Contest]:
    peers: dict[str, Any] = {}

    def load(name: str, device: torch.device) -> str:
        peers[name] = _PEERS[name](device)
        return str(peers[name].version)

    if arguments.peers is None:
        arguments.peers = _USUAL_PEERS[choose_device(arguments).type]
    bench = Benchmark(arguments, {name: partial(load, name) for name in _PEERS})
    return bench, Contest(bench, peers)


@torch.no_grad()
def run(arguments: argparse.Namespace) -> int:
    bench, contest = _start(arguments)
    report = bench.report
    # Not scaled to the cache: a virtual machine may report that of its whole host.
    entries = arguments.entries or _ENTRIES[bench.device.type]
    bench.say(
        f"SpMV's matrices take {entries * _ENTRY_BYTES / 1e6:.0f} MB (--entries {entries}); the "
        f"device reports {report['device']['cache_bytes'] / 1e6:.0f} MB of cache."
    )
    growing = [name for name in arguments.operations if name in _GROWING]
    for section, say_heading, measure, operations in (
        ("speed", _say_speed_heading, _speed, arguments.operations),
        ("growth", _say_growth_heading, _growth, growing),
    ):
        report[section] = []
        if section in arguments.sections and operations:
            say_heading(bench)
            for operation, kind in itertools.product(operations, arguments.matrices):
                work = measure, bench, contest, entries, operation, kind
                bench.attempt(OURS, f"{operation}, {kind}", *work)
    report["means"] = verdicts.means(report["speed"])
    if report["means"]:
        bench.say("\nGeometric means of our speed over the peer's.")
    for group, mean in report["means"].items():
        bench.say(f"{'':<7}{group:<48}{mean:7.2f}")
    tables.say_goals(bench, verdicts.judge(report["speed"], bench.device.type == "cuda"))
    return bench.finish()
