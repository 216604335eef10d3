"""The goals of the collectives, judged on the rows of their benchmark."""

from collections.abc import Iterator

from unmoat._cli.benchmark import OURS, Result
from unmoat._cli.comm.problems import KIB, MIB, OPERATIONS, size_name
from unmoat._cli.goals import mean, speed_ratio, worst

LARGE_BYTES = 64 * MIB  # the traffic is then several times a GPU's cache
_SMALL_US = 4.0


def _name(row: Result) -> str:
    return f"{row['operation']} of {size_name(row['size'])}, {row['ranks']} ranks"


def _ratios(rows: list[Result], rival: str, operation: str) -> dict[str, float]:
    found = {_name(row): speed_ratio(row, rival) for row in rows if row["operation"] == operation}
    return {name: ratio for name, ratio in found.items() if ratio is not None}


def judge(report: Result) -> Iterator[Result]:
    for operation in OPERATIONS:
        ratios = _ratios(report["mpi"], "peer", operation)
        yield from mean(f"{operation}: times the faster MPI", ratios, 1.0)
    for operation in OPERATIONS:
        yield from worst(f"{operation}: times Gloo", _ratios(report["gloo"], "gloo", operation), 3)
    small = {
        f"{row['ranks']} ranks, {row[OURS]['us']:.2f} us": _SMALL_US / row[OURS]["us"]
        for row in sorted(report["gpu"], key=lambda row: row[OURS]["us"])
        if (row["operation"], row["size"]) == ("all_reduce", KIB)
    }
    yield from worst(f"1 KiB all_reduce: {_SMALL_US:.0f} us over our time", small, 1.0)
    large = [row for row in report["gpu"] if row["size"] >= LARGE_BYTES]
    for path in dict.fromkeys(row["path"] for row in large):
        for operation in OPERATIONS:
            ratios = _ratios([row for row in large if row["path"] == path], "floor", operation)
            yield from worst(f"large {operation}, {path}: share of the floor", ratios, 0.6)
    pairs = zip(report["scratch"][::2], report["scratch"][1::2], strict=True)
    fixed = {
        f"{first['device']}, {first['ranks']} ranks": first["reported_bytes"]
        / last["reported_bytes"]
        for first, last in pairs
        if last["reported_bytes"]
    }
    yield from worst("scratch: at the smallest size over the largest", fixed, 1.0)
