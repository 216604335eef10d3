"""The plug-in's speed goals, judged on the results of `unmoat bench train`."""

from collections.abc import Iterator

from unmoat._cli.benchmark import OURS, Result
from unmoat._cli.contest import STOCK, ratio
from unmoat._cli.goals import worst


def _ratios(rows: list[Result], measure: str) -> dict[str, float]:
    return {row["case"]: value for row in rows if (value := ratio(row, measure)) is not None}


def _agreement(ours: list[float], stock: list[float]) -> dict[str, float]:
    """One less the gap at each step, as a share of the first loss; 0 for a NaN."""
    pairs = enumerate(zip(ours, stock, strict=True), 1)
    return {f"step {step}": max(0, 1 - abs(a - b) / stock[0]) for step, (a, b) in pairs}


def judge_training(report: Result, on_gpu: bool) -> Iterator[Result]:
    tokens, steps = report["generate"], [row for row in report["qlora"] if row["updates"]]
    if on_gpu:
        few = [row for row in report["int8"] if row["m"] <= 16]
        shares = {row["case"]: (row[OURS] or {}).get("share_of_copy") for row in report["adam"]}
        goals = (
            ("token, GPU time: times bitsandbytes", _ratios(tokens, "busy_us"), 1.5),
            ("QLoRA step, GPU time: times bitsandbytes", _ratios(steps, "busy_us"), 1.15),
            ("peak memory: bitsandbytes' over ours", _ratios(tokens + steps, "peak_bytes"), 1.0),
            ("eager wall time: times bitsandbytes", _ratios(tokens + steps, "wall_us"), 1.0),
            ("8-bit Adam: share of copy bandwidth", {k: v for k, v in shares.items() if v}, 0.7),
            ("LLM.int8, M = 1 to 16: times bitsandbytes", _ratios(few, "busy_us"), 2.0),
        )
        for goal in goals:
            yield from worst(*goal)
    else:
        yield from worst("QLoRA step: times bitsandbytes", _ratios(steps, "wall_us"), 1.2)
    for row in report["loss"]:
        yield from worst("loss curves: agreement", _agreement(row[OURS], row[STOCK]), 0.98)
