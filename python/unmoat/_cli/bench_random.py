"""`unmoat bench random`: filling an array, beside a plain fill, PyTorch and NumPy's Philox."""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import unmoat as um
from unmoat._cli import goals, tables
from unmoat._cli.benchmark import OURS, Benchmark, Result
from unmoat._cli.timing import HostTimer, QueueTimer, Timer

_COUNTS = {"cuda": 2**28, "cpu": 2**22}
_CHECKED = 4099
_RIVALS = ("fill", "torch", "numpy")

# The convention, the algorithm, what is drawn, and its dtype.
_CASES = (
    ("default", "4x32", "uniform", "float32"),
    ("default", "4x32", "normal", "float32"),
    ("default", "4x32", "uniform", "bfloat16"),
    ("default", "4x32", "uniform", "float64"),
    ("default", "4x32", "normal", "float64"),
    ("default", "4x32", "integers", "int32"),
    ("default", "4x32", "bernoulli", "bool"),
    ("default", "2x32", "uniform", "float32"),
    ("default", "2x64", "uniform", "float32"),
    ("numpy", "4x64", "uniform", "float32"),
    ("numpy", "4x64", "uniform", "float64"),
    ("jax", "4x32", "uniform", "float32"),
    ("jax", "4x32", "normal", "float32"),
)
_ARGUMENTS: dict[str, tuple[Any, ...]] = {"integers": (0, 1000), "bernoulli": (0.3,)}
_TORCH = {
    "uniform": "uniform_",
    "normal": "normal_",
    "integers": "random_",
    "bernoulli": "bernoulli_",
}
_NUMPY = {"uniform": "random", "normal": "standard_normal"}


def _check(draw: Callable[..., Any], out: torch.Tensor) -> None:
    """Its start, against the reference."""
    expected = torch.empty(min(len(out), _CHECKED), dtype=out.dtype)
    draw(out)
    draw(expected, kernel="reference")
    if not torch.allclose(out[: len(expected)].cpu().double(), expected.double(), 1e-6, 0):
        raise ArithmeticError("wrong answer: the values are not the reference's")


def _measure(bench: Benchmark, timer: Timer, count: int, case: tuple[str, ...]) -> Result:
    convention, algorithm, kind, dtype = case
    out = torch.empty(count, dtype=getattr(torch, dtype), device=bench.device)
    arguments = _ARGUMENTS.get(kind, ())

    def method(**options: Any) -> Any:
        return getattr(um.random.Generator(0, convention, algorithm=algorithm, **options), kind)

    _check(lambda out, **options: method(**options)(*arguments, out=out), out)
    ours = method()
    calls: dict[str, Callable[[int], object]] = {
        OURS: lambda _: ours(*arguments, out=out),
        "fill": lambda _: out.fill_(1),
    }
    if "torch" in bench.peers:
        calls["torch"] = lambda _: getattr(out, _TORCH[kind])(*arguments)
    if "numpy" in bench.peers and out.is_cpu and kind in _NUMPY and dtype != "bfloat16":
        theirs = getattr(np.random.Generator(np.random.Philox(0)), _NUMPY[kind])
        calls["numpy"] = lambda _: theirs(dtype=dtype, out=out.numpy())
    row: Result = dict(zip(("convention", "algorithm", "kind", "dtype"), case, strict=True))
    row |= dict.fromkeys(_RIVALS) | {who: timer.measure(call, 1) for who, call in calls.items()}
    row[OURS]["kernel"] = um.last_kernel()
    return row


def _judge(rows: list[Result], on_gpu: bool, threads: int) -> Iterator[Result]:
    wanted = [("uniform", "fill", 0.85), ("normal", "torch", 1.2)] if on_gpu else []
    wanted += [("uniform", "numpy", 4.0)] if not on_gpu and threads == 1 else []
    for kind, rival, least in wanted:
        for row in rows:
            case = tuple(row[key] for key in ("convention", "algorithm", "kind", "dtype"))
            if case == ("default", "4x32", kind, "float32") and row[rival]:
                ratio = goals.speed_ratio(row, rival) or math.nan
                yield from goals.worst(f"f32 {kind}: times {rival}", {"4x32": ratio}, least)


def run(arguments: argparse.Namespace) -> int:
    bench = Benchmark(arguments)
    on_gpu = bench.device.type == "cuda"
    count = arguments.count or _COUNTS[bench.device.type]
    bench.report |= {"count": count, "random": []}
    bench.report["versions"]["numpy"] = np.__version__
    bench.say(f"\nMicroseconds for {count} values; x is our speed over the other's.")
    bench.say(tables.heading(" " * 34, (OURS, *_RIVALS), _RIVALS) + " spread  kernel")
    for case in _CASES:
        timer = QueueTimer() if on_gpu else HostTimer()
        if row := bench.attempt(OURS, " ".join(case), _measure, bench, timer, count, case):
            bench.report["random"].append(row)
            bench.say(
                "{:<8}{:<6}{:<11}{:<9}".format(*case)
                + tables.times(row, OURS, *_RIVALS)
                + tables.ratios(row, *_RIVALS)
                + tables.spread_and_kernel(row)
            )
    tables.say_goals(bench, _judge(bench.report["random"], on_gpu, bench.report["threads"]))
    return bench.finish()
