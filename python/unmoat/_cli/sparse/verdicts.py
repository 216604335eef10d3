"""The goals of sparse algebra, judged on the rows of its benchmark."""

import statistics
from collections.abc import Iterator

from unmoat._cli.benchmark import Result
from unmoat._cli.goals import mean, speed_ratio, worst

# For each group of cases, the least geometric mean and the least single ratio.
_GPU_GOALS = {
    "SpMV": (1.1, 0.8),
    "SpMV, other layouts, planned": (1.1, 0.8),
    "SpMM": (1.3, 0.8),
    "SpGEMM": (1.5, 0.8),
    "addition": (1.2, None),
    "addition, planned": (1.2, None),
    "transposition": (1.2, None),
    "solve": (0.8, None),
}
_CPU_GOALS = {"SpMV": (0.95, None), "SpMM": (0.95, None), "SpGEMM": (2.0, None)}
_STENCIL_SHARE = 0.75


def _ratios(rows: list[Result], group: str, rival: str = "peer") -> dict[str, float]:
    found = {
        f"{r['case']}, {r['matrix']}": speed_ratio(r, rival) for r in rows if r["group"] == group
    }
    return {name: ratio for name, ratio in found.items() if ratio is not None}


def means(rows: list[Result]) -> dict[str, float]:
    """Of our speed over the peer's, by group."""
    ratios = {row["group"]: _ratios(rows, row["group"]) for row in rows}
    return {group: statistics.geometric_mean(r.values()) for group, r in ratios.items() if r}


def judge(rows: list[Result], on_gpu: bool) -> Iterator[Result]:
    for group, (least_mean, least) in (_GPU_GOALS if on_gpu else _CPU_GOALS).items():
        goal, ratios = f"{group}: times the peer", _ratios(rows, group)
        yield from mean(goal, ratios, least_mean)
        if least:
            yield from worst(goal, ratios, least)
    if on_gpu:
        stencil = _ratios([row for row in rows if row["matrix"] == "stencil"], "SpMV", "floor")
        yield from worst("stencil SpMV: share of the floor", stencil, _STENCIL_SHARE)
