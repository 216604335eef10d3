"""The part of `unmoat doctor` about the bitsandbytes plug-in."""

import importlib.util
import json
import os
import subprocess
import sys
import textwrap
from typing import Any

_TIMEOUT_SECONDS = 120


def _idle(reason: str) -> dict[str, Any]:
    return {"version": None, "served": [], "reason": reason, "devices": {}}


def examine() -> dict[str, Any]:
    """In another process, since PyTorch could load another runtime, or crash."""
    if importlib.util.find_spec("bitsandbytes") is None:
        return _idle("bitsandbytes is not installed")
    if os.environ.get("UNMOAT_BITSANDBYTES") == "0":
        return _idle("UNMOAT_BITSANDBYTES is 0")
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", "unmoat._bitsandbytes"],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return _idle(f"importing bitsandbytes took over {_TIMEOUT_SECONDS} seconds")
    for line in process.stdout.splitlines():  # libraries may print too
        if line.startswith('{"version"'):
            report: dict[str, Any] = json.loads(line)
            return report
    *_, cause = f"exit status {process.returncode}\n{process.stderr}".strip().splitlines()
    return _idle(f"importing bitsandbytes failed: {cause}")


def show(report: dict[str, Any]) -> None:
    if report["reason"]:
        print(f"\nbitsandbytes plug-in: off: {report['reason']}")
        return
    print(f"\nbitsandbytes plug-in: on, for bitsandbytes {report['version']}")
    for name, text in {**report["devices"], "serves": ", ".join(report["served"])}.items():
        print(textwrap.fill(text, 100, initial_indent=f"  {name:<11}", subsequent_indent=" " * 13))
