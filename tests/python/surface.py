"""The public functions, classes and flags. Run this file to add new ones to the record."""

import argparse
import importlib
import inspect
import json
from pathlib import Path

from unmoat import _cli

RECORD = Path(__file__).parents[1] / "compatibility" / "python.json"
MODULES = "", ".cupy", ".decoder", ".distributed", ".int8", ".jax", ".jax.random", ".random"
MODULES += ".sparse", ".torch", ".torch.optim"


def parameters(function):
    """Each is its kind, its name, and its default if it has one."""
    try:
        given = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        f"{p.kind.name} {p.name}" + (f"={p.default!r}" * (p.default is not p.empty)) for p in given
    ]


def _members(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("unmoat")]
    for member in sorted({member for base in ours for member in vars(base)}):
        value = getattr(kind, member, None)
        is_operator = member.startswith("__") and inspect.isfunction(value) and member != "__init__"
        if not member.startswith("_") or is_operator:
            yield f"{name}.{member}", parameters(value) if inspect.isroutine(value) else []


def _flags(name, parser):
    yield name, []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                yield from _flags(f"{name} {command}", inner)
            continue
        for flag in action.option_strings:
            yield from (
                (f"{name} {flag} {choice}".strip(), []) for choice in ("", *(action.choices or ()))
            )


def surface():
    found = dict(_flags("unmoat", _cli._parser()))
    for suffix in MODULES:
        module = importlib.import_module(f"unmoat{suffix}")
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = parameters(value) if callable(value) else []
            if inspect.isclass(value):
                found |= _members(path, value)
    return found


def is_compatible(old, new):
    """Whether every call that `old` took means the same to `new`."""
    placed = [p for p in old if p.startswith("POSITIONAL")]
    added = [p for p in new if p not in old]
    return (
        new[: len(placed)] == placed
        and set(old) <= set(new)
        and all("=" in p or p.startswith("VAR_") for p in added)
    )


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(surface().items()))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
