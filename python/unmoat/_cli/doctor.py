"""`unmoat doctor`: what this machine has, and whether our kernels give known answers on it."""

import argparse
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import unmoat as um
from unmoat import _devices, _native
from unmoat._cli import one_line
from unmoat._quantized import FORMATS

_ADVICE = {"cuda": "`nvidia-smi` should list the card, and Unmoat must be built with GPU targets."}
_N, _K = 128, 512
_TOKENS = (1, 8, 48, 160)  # every kernel takes at least one of these
_BF16_TOLERANCE = 5e-3


def _known_weight() -> tuple[NDArray[Any], um.Quantized]:
    """Values that NF4 holds exactly, and their encoding."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 16, (_N * _K // 64, 64), np.uint8)
    codes[:, 0] = 15  # 1.0, so that each block's largest value is its scale
    scales = np.exp2(rng.integers(-2, 3, len(codes))).astype(np.float32)
    table = np.frombuffer(_native.format_table(FORMATS["nf4"]), np.float32)
    values = (table[codes] * scales[:, None]).reshape(_N, _K)
    return values, um.Quantized((codes[:, ::2] << 4 | codes[:, 1::2]).ravel(), scales, (_N, _K))


def _check_quantize(device: str, kernel: str) -> bool:
    values, known = _known_weight()
    q = um.quantize(um.to_device(values, device), kernel=kernel)
    return np.array_equal(q.data.numpy(), known.data) and np.array_equal(
        q.scales.numpy(), known.scales
    )


def _check_dequantize(device: str, kernel: str) -> bool:
    values, known = _known_weight()
    return np.array_equal(um.dequantize(um.to_device(known, device), kernel=kernel).numpy(), values)


def _check_linear(device: str, kernel: str) -> bool:
    values, known = _known_weight()
    q = um.to_device(known, device)
    errors = []
    for tokens in _TOKENS:
        x = np.random.default_rng(tokens).standard_normal((tokens, _K)).astype("bfloat16")
        try:
            y = um.linear(um.to_device(x, device), q, kernel=kernel).numpy()
        except um.UnsupportedError:
            continue
        expected = x.astype(np.float64) @ values.T
        errors.append(np.linalg.norm(y.astype(np.float64) - expected) / np.linalg.norm(expected))
    if not errors:
        raise um.UnsupportedError("it takes none of the self-test's shapes")
    return all(error <= _BF16_TOLERANCE for error in errors)


_CHECKS = {"quantize": _check_quantize, "dequantize": _check_dequantize, "linear": _check_linear}


def _verdict(check: Callable[[str, str], bool], device: str, kernel: str) -> str:
    try:
        return "passed" if check(device, kernel) else "failed: wrong answer"
    except um.UnsupportedError as error:
        return f"not tested: {one_line(error)}"
    except um.Error as error:
        return f"failed: {one_line(error)}"


def _examine(device: _devices.Device) -> dict[str, Any]:
    info = _devices.describe(device)
    label = info["device"]
    info["kernels"] = {
        operation: {name: _verdict(check, label, name) for name in um.kernels(operation, label)}
        for operation, check in _CHECKS.items()
    }
    verdicts = [verdict for kernels in info["kernels"].values() for verdict in kernels.values()]
    failed = "passed" not in verdicts or any(verdict.startswith("failed") for verdict in verdicts)
    info["self_test"] = "failed" if failed else "passed"
    return info


def _report() -> dict[str, Any]:
    present, reasons = _devices.survey()
    devices = []
    for device in present:
        try:
            devices.append(_examine(device))
        except (um.Error, um.UnsupportedError) as error:
            reasons[_devices.label(device)] = one_line(error)
    missing = [
        {"device": name, "reason": reason, "advice": _ADVICE.get(name.partition(":")[0], "")}
        for name, reason in reasons.items()
    ]
    return {"version": um.__version__, "devices": devices, "missing": missing}


def _print(report: dict[str, Any]) -> None:
    print(f"unmoat {report['version']}")
    for info in report["devices"]:
        print(f"\n{info['device']}: {info['name']}")
        units = "threads" if info["device"] == "cpu" else "multiprocessors"
        rows = {
            "hardware": f"{info['architecture']}, {info['units']} {units}, "
            f"{info['memory_bytes'] / 2**30:.1f} GiB",
            "driver": info["driver"],
            "features": " ".join(info["features"]),
            "code": f"{info['code']} ({info['evidence']})",
        }
        for operation, kernels in info["kernels"].items():
            rows[operation] = ", ".join(
                name if verdict == "passed" else f"{name} ({verdict})"
                for name, verdict in kernels.items()
            )
        rows["self-test"] = info["self_test"]
        for name, text in rows.items():
            if text:
                print(f"  {name:<11}{text}")
    for missing in report["missing"]:
        print(f"\n{missing['device']}: unavailable: {missing['reason']}\n  {missing['advice']}")


def run(arguments: argparse.Namespace) -> int:
    report = _report()
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        _print(report)
    failed = [info["device"] for info in report["devices"] if info["self_test"] != "passed"]
    if failed:
        raise um.Error(f"the self-test failed on {', '.join(failed)}; please report it")
    return 0
