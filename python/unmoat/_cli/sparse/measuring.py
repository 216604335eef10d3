"""Checks and times one case, for us and for each algorithm of each peer."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import unmoat as um
from unmoat._cli import one_line
from unmoat._cli.benchmark import OURS, Benchmark, Result
from unmoat._cli.contest import host_microseconds
from unmoat._cli.machine import wait
from unmoat._cli.sparse import ours
from unmoat._cli.sparse.cases import Case
from unmoat._cli.sparse.problems import Problem, Trial
from unmoat._cli.timing import HostTimer, QueueTimer, Timer, summarise, time_read

_RUNS_IN_TURN = 3


class Contest:
    def __init__(self, bench: Benchmark, peers: dict[str, Any]) -> None:
        self._bench, self._peers = bench, peers
        self._timer: Timer = QueueTimer() if bench.device.type == "cuda" else HostTimer()

    def _time(self, trial: Trial) -> Result:
        if trial.before is None:
            return self._timer.measure(lambda _: trial.run(), 1)
        turns = [
            [host_microseconds(step, self._bench.device)[0] for step in (trial.before, trial.run)]
            for _ in range(_RUNS_IN_TURN)
        ]
        before, runs = zip(*turns, strict=True)
        return {**summarise(list(runs)), "untimed_us": statistics.median(before)}

    def _measure(self, problem: Problem, prepare: Callable[[], Trial]) -> Result:
        trial = prepare()
        if trial.before:
            trial.before()
        answer = trial.run()
        wait(self._bench.device)
        moved = problem.check(answer)
        del answer
        return {**self._time(trial), "bytes": moved, "extra_bytes": trial.bytes()}

    def ours(self, what: str, problem: Problem) -> Result | None:
        def measure() -> Result:
            result = self._measure(problem, partial(getattr(ours, problem.method), problem))
            return {**result, "kernel": um.last_kernel()}

        result: Result | None = self._bench.attempt(OURS, what, measure)
        return result

    def _algorithms(self, problem: Problem) -> tuple[dict[str, Result], dict[str, str]]:
        """The results of the peers' algorithms, and why any gave none."""
        results, refusals = {}, {}
        for name, peer in self._peers.items():
            offer = getattr(peer, problem.method, None)
            for algorithm, prepare in (offer(problem) if offer else {}).items():
                try:
                    results[f"{name} {algorithm}"] = self._measure(problem, prepare)
                except Exception as error:
                    refusals[f"{name} {algorithm}"] = one_line(error)
        return results, refusals

    def row(self, kind: str, case: Case) -> Result:
        bench, what, a = self._bench, f"{case.name}, {kind}", case.problem.a
        row: Result = {"group": case.group, "case": case.name, "matrix": kind}
        row |= {"rows": a.size, "entries": a.entries, "peer": None, "floor": None}
        row[OURS] = self.ours(what, case.problem)
        wait(bench.device)  # raises if a fault has left the GPU unusable
        results, row["skipped"] = self._algorithms(case.problem)
        row["algorithms"] = {name: result["us"] for name, result in results.items()}
        if results:
            best = min(results, key=row["algorithms"].get)
            row["peer"] = {**results[best], "algorithm": best}
        if sized := row[OURS] or row["peer"]:
            reading = self._timer, bench.device, sized["bytes"], 1
            row["floor"] = bench.attempt("floor", what, time_read, *reading)
        return row
