"""The columns that `unmoat bench linear` and `unmoat bench moe` print."""

from collections.abc import Iterable

from unmoat._cli.benchmark import OURS, Benchmark, Result, cell
from unmoat._cli.goals import speed_ratio


def heading(first: str, times: tuple[str, ...], ratios: tuple[str, ...]) -> str:
    return first + "".join(f"{n:>11}" for n in times) + "".join(f"{'x ' + n:>10}" for n in ratios)


def times(row: Result, *names: str) -> str:
    return "".join(cell(row[name] and row[name]["us"], 11) for name in names)


def ratios(row: Result, *names: str) -> str:
    return "".join(cell(speed_ratio(row, name), 10, ".2f") for name in names)


def spread_and_kernel(row: Result) -> str:
    ours = row[OURS] or {}
    return f"{cell(ours.get('spread'), 7, '.0%')}  {ours.get('kernel', '')}"


def say_goals(bench: Benchmark, verdicts: Iterable[Result]) -> None:
    """And adds them to the report."""
    goals = bench.report["goals"] = list(verdicts)
    if goals:
        bench.say("\nGoals, on the cases that ran; the worst case unless it says otherwise.")
    for goal in goals:
        bench.say(
            f"{'met' if goal['met'] else 'MISSED':<7}{goal['goal']:<48}{goal['value']:7.2f}"
            f" (goal {goal['least']:.2f}; {goal['at']}; {goal['cases']} cases)"
        )
