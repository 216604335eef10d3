"""The project's speed goals, judged on the results of the benchmarks."""

import statistics
from collections.abc import Container, Iterator

from unmoat._cli.benchmark import OURS, TRITON, Result
from unmoat._cli.four_bit_peers import MAKERS
from unmoat._cli.layers import LARGE, MAIN

_FEW = (1, 4, 8, 16)
_ANY = range(1, 4097)

# Wording, the rival, the layers and tokens that count (None is all), and the least ratio.
_GPU_GOALS = (
    ("M = 1 to 16, large layers: share of the floor", "floor", LARGE, _FEW, 0.8),
    ("M = 1 to 16, 4096x4096: share of the floor", "floor", [(4096, 4096)], _FEW, 0.65),
    ("M = 32 and 64, large layers: times bf16", "bf16", LARGE, (32, 64), 1.5),
    ("M = 1024 and more: times bf16", "bf16", MAIN, range(1024, 4097), 0.9),
    ("every M and layer: times bitsandbytes", "bitsandbytes", None, _ANY, 1.0),
)
_CPU_GOALS = (
    ("M = 1: share of the floor", "floor", MAIN, (1,), 0.75),
    ("M = 1 and 16: times bitsandbytes", "bitsandbytes", MAIN, (1, 16), 1.2),
    ("M = 512: times bf16", "bf16", MAIN, (512,), 0.9),
)
# For the 20B block on an H200, by tokens.
_TIMES_TRITON = {1: 1.7, 16: 1.4, 256: 1.5, 4096: 1.0}


def encoding_name(row: Result) -> str:
    return f"{row['format']}{' nested' * (row['scales'] == 'nested')}"


def speed_ratio(row: Result, rival: str) -> float | None:
    """Above 1 if we are faster. Against a copy, which moves more bytes, it compares bandwidth."""
    ours, theirs = row[OURS], row.get(rival)
    if not ours or not theirs:
        return None
    ratio: float = theirs["us"] / ours["us"]
    return ratio * ours["bytes"] / theirs["bytes"] if rival == "copy" else ratio


def _ratios(rows: list[Result], rival: str) -> dict[str, float]:
    found = {}
    for row in rows:
        if (ratio := speed_ratio(row, rival)) is not None:
            detail = f" M={row['m']}" if "m" in row else f" {row.get('operation', 'M=1')}"
            found[f"{row['n']}x{row['k']}{detail} {encoding_name(row)}"] = ratio
    return found


def _select(
    rows: list[Result], shapes: Container[tuple[int, int]] | None, tokens: Container[int]
) -> list[Result]:
    return [r for r in rows if r["m"] in tokens and (shapes is None or (r["n"], r["k"]) in shapes)]


def _in_format(rows: list[Result], format: str) -> list[Result]:
    return [row for row in rows if row["format"] == format]


def _verdict(goal: str, value: float, least: float, where: str, cases: int) -> Result:
    met = value >= least
    return {"goal": goal, "value": value, "least": least, "met": met, "at": where, "cases": cases}


def worst(goal: str, ratios: dict[str, float], least: float) -> Iterator[Result]:
    if ratios:
        where = min(ratios, key=ratios.__getitem__)
        yield _verdict(goal, ratios[where], least, where, len(ratios))


def mean(goal: str, ratios: dict[str, float], least: float) -> Iterator[Result]:
    if ratios:
        value = statistics.geometric_mean(ratios.values())
        yield _verdict(goal, value, least, "geometric mean", len(ratios))


def judge(report: Result, on_gpu: bool) -> Iterator[Result]:
    """A verdict for each goal that the run has figures for."""
    rows, codecs = (_in_format(report[section], "nf4") for section in ("linear", "codecs"))
    if on_gpu:
        for scales in ("plain", "nested"):
            few = [row for row in _select(rows, MAIN, _FEW) if row["scales"] == scales]
            goal = f"M = 1 to 16, {scales}: times bitsandbytes"
            yield from mean(goal, _ratios(few, "bitsandbytes"), 4.0)
    counted = rows + _in_format(report["linear"], "mxfp4") if on_gpu else rows
    for goal, rival, shapes, tokens, least in _GPU_GOALS if on_gpu else _CPU_GOALS:
        yield from worst(goal, _ratios(_select(counted, shapes, tokens), rival), least)
    if on_gpu:
        for format in ("nf4", "mxfp4"):
            many = _select(_in_format(report["linear"], format), LARGE, (128, 256))
            goal = f"M = 128 and 256, large, {format}: times bf16"
            yield from worst(goal, _ratios(many, "bf16"), 0.8)
        for rival in MAKERS:
            ratios = _ratios(_select(report["linear"], None, range(1, 65)), rival)
            yield from worst(f"M = 1 to 64: times {rival}", ratios, 1.0)
        yield from worst("codecs: share of copy bandwidth", _ratios(codecs, "copy"), 0.7)
        host = _ratios(report["host"], "bf16")
        yield from worst("eager call: nn.Linear's host time over ours", host, 1 / 1.2)
        stacks = report.get("jax", [])
        yield from worst(
            "jitted stack: a graph's time over ours", _ratios(stacks, "direct"), 1 / 1.15
        )
        one_token = _ratios(_select(stacks, LARGE, (1,)), "bf16")
        yield from worst("jitted stack, M = 1, large: times bf16", one_token, 2.0)
    else:
        quantizing = [row for row in codecs if row["operation"] == "quantize"]
        yield from worst("quantising: times bitsandbytes", _ratios(quantizing, "bitsandbytes"), 30)


def judge_experts(rows: list[Result], on_gpu: bool) -> Iterator[Result]:
    """The same for `unmoat bench moe`."""
    rival, goals = (TRITON, _TIMES_TRITON) if on_gpu else ("floor", {1: 0.7})
    wording = f"times {TRITON}" if on_gpu else "share of the floor"
    for row in rows:
        counts = (row["shape"], row["routing"], row["direction"]) == ("20b", "even", "forward")
        if counts and row["m"] in goals and (ratio := speed_ratio(row, rival)) is not None:
            yield _verdict(f"M = {row['m']}: {wording}", ratio, goals[row["m"]], "20b", 1)
