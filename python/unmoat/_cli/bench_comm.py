"""`unmoat bench comm`: collectives beside MPI, Gloo and the floor of a GPU."""

import argparse
import os
from collections.abc import Sequence
from typing import Any

import torch

from unmoat._cli import one_line, tables
from unmoat._cli.benchmark import OURS, Benchmark, Result, cell
from unmoat._cli.comm import from_c, scratch, streams, through_torch, verdicts
from unmoat._cli.comm.problems import ELEMENT_BYTES, MIB, SIZES, Problem, size_name

_GLOO_BYTES = MIB
_CPU_RANKS, _GPU_RANKS = (2,), (2, 4)
_FIRST = f"{'':<11}{'ranks':>5}{'size':>9}"


def _label(row: Result) -> str:
    return f"{row['operation']:<11}{row['ranks']:5}{size_name(row['size']):>9}"


def _add(bench: Benchmark, section: str, row: Result, times: Sequence[str], rival: str) -> None:
    bench.report[section].append(row)
    figures = "".join(cell(row[name] and row[name]["us"], 11, ".2f") for name in times)
    spread = cell(row[OURS] and row[OURS]["spread"], 7, ".0%")
    line = f"{_label(row)}{figures}{tables.ratios(row, rival)}{spread}  {row.get('path', '')}"
    bench.say(line.rstrip())


def _say_heading(bench: Benchmark, about: str, times: tuple[str, ...], rival: str) -> None:
    bench.say(f"\n{about}")
    bench.say(f"{tables.heading(_FIRST, times, (rival,))} spread")


def _by_problem(runs: dict[str, list[Result] | None]) -> dict[Problem, dict[str, Result]]:
    """Each run's row, for the runs that ended."""
    found: dict[Problem, dict[str, Result]] = {}
    for name, rows in runs.items():
        for row in rows or ():
            found.setdefault(Problem(*(row.pop(key) for key in Problem._fields)), {})[name] = row
    return found


def _mpi(bench: Benchmark, ranks: int, sizes: Sequence[int]) -> None:
    runs: dict[str, Any] = {}
    for name in from_c.FAMILIES:
        try:
            mpi = from_c.find(name)
        except Exception as error:
            bench.report["left_out"][name] = one_line(error)
            bench.say(f"{name} is left out: {one_line(error)}")
            continue
        bench.report["versions"][name] = mpi.version
        runs[name] = bench.attempt(OURS, f"under {name}", from_c.measure, mpi, ranks, sizes)
    if not any(runs.values()):
        runs = {"alone": from_c.measure(None, ranks, sizes)}
    times = OURS, *from_c.FAMILIES
    about = "From C, on the CPU. The peer is the faster MPI, and ours is timed in turn with it."
    _say_heading(bench, about, times, "peer")
    for problem, found in _by_problem(runs).items():
        best = min(found.values(), key=lambda run: run["mpi"]["us"] if run["mpi"] else 0)
        row = {**problem._asdict(), OURS: best[OURS], "peer": best["mpi"]}
        row |= {name: found.get(name, {}).get("mpi") for name in from_c.FAMILIES}
        _add(bench, "mpi", row, times, "peer")


def _gloo(bench: Benchmark, ranks: int, sizes: Sequence[int]) -> None:
    sizes = [size for size in sizes if size <= _GLOO_BYTES]
    if not sizes:
        return
    times = OURS, "gloo"
    runs = {
        who: bench.attempt(who, "torch.distributed", through_torch.measure, who, ranks, sizes)
        for who in times
    }
    _say_heading(bench, "Through torch.distributed, on the CPU.", times, "gloo")
    for problem, found in _by_problem(runs).items():
        row = problem._asdict() | {who: found.get(who) for who in times}
        _add(bench, "gloo", row, times, "gloo")


def _gpu(bench: Benchmark, ranks: int, sizes: Sequence[int]) -> None:
    rate = streams.copy_bytes_per_us(bench.device)
    about = (
        "Ranks as streams of one GPU, in graphs. The floor reads each input and writes each output"
        f"\nonce, at the {rate / 1e3:.0f} GB/s of a copy; small messages stay in the cache."
    )
    _say_heading(bench, about, (OURS, "floor"), "floor")

    def measure(path: str) -> None:
        for problem, result in streams.measure(bench.device, ranks, path, sizes):
            floor = {"us": problem.least_traffic / rate, "bytes": problem.least_traffic}
            row = {**problem._asdict(), "path": path, OURS: result, "floor": floor}
            _add(bench, "gpu", row, (OURS, "floor"), "floor")

    for path in streams.PATHS:
        bench.attempt(OURS, f"gpu, {ranks} ranks, {path}", measure, path)


def _scratch(bench: Benchmark, ranks: int, sizes: Sequence[int], device: torch.device) -> None:
    bench.say(
        f"\nMB that a rank holds on {device} after a message, by its own count and the system's."
    )
    bench.say(f"{_FIRST}{'reported':>11}{'measured':>11}")
    for row in scratch.measure(device, ranks, sizes):
        bench.report["scratch"].append(row)
        held = (cell(row[key] / 1e6, 11, ".2f") for key in ("reported_bytes", "measured_bytes"))
        bench.say(_label(row) + "".join(held))


def _check(sizes: Sequence[int], cpu_ranks: Sequence[int]) -> None:
    for size in sizes:
        if size % ELEMENT_BYTES:
            raise ValueError(f"a size is {size}; it must be a multiple of {ELEMENT_BYTES} bytes")
    if max(cpu_ranks, default=0) > (cores := len(os.sched_getaffinity(0))):
        raise ValueError(
            f"{max(cpu_ranks)} ranks would take turns on {cores} cores; give --ranks of at most "
            f"{cores}, or --sections gpu"
        )


def run(arguments: argparse.Namespace) -> int:
    # Streams that share one of the driver's queues would wait for each other.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    os.environ.setdefault("GPU_MAX_HW_QUEUES", "8")
    sections, sizes = arguments.sections, sorted(set(arguments.sizes or SIZES))
    cpu_ranks, gpu_ranks = arguments.ranks or _CPU_RANKS, arguments.ranks or _GPU_RANKS
    _check(sizes, cpu_ranks if {"mpi", "gloo"} & {*sections} else ())
    bench = Benchmark(arguments)
    bench.say(
        "Microseconds for a call in f32; x is our speed over the peer's. A size is a rank's input."
    )
    if bench.device.type != "cuda":
        gpu_ranks = ()
        if "gpu" in sections:
            bench.report["left_out"]["gpu"] = "the device is the CPU"
            bench.say("gpu is left out: the device is the CPU")
    plan: list[tuple[Any, ...]] = [
        ("mpi", _mpi, cpu_ranks),
        ("gloo", _gloo, cpu_ranks),
        ("gpu", _gpu, gpu_ranks),
        ("scratch", _scratch, cpu_ranks, torch.device("cpu")),
        ("scratch", _scratch, gpu_ranks, bench.device),
    ]
    for section, measure, counts, *more in plan:
        bench.report.setdefault(section, [])
        for ranks in counts if section in sections else ():
            bench.attempt(OURS, f"{section}, {ranks} ranks", measure, bench, ranks, sizes, *more)
    tables.say_goals(bench, verdicts.judge(bench.report))
    return bench.finish()
