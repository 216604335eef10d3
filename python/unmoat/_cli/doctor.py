"""`unmoat doctor`: what this machine has, and whether our kernels give known answers on it."""

import argparse
import contextlib
import functools
import importlib.metadata
import json
import os
import platform
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from ml_dtypes import float4_e2m1fn
from numpy.typing import NDArray

import unmoat as um
from unmoat import _devices, _native
from unmoat._cli import doctor_plugin, one_line
from unmoat._cli.bounds import ROUNDED_TOLERANCE, TOLERANCES
from unmoat._formats import FORMATS

_ADVICE = {
    "cuda": "For an NVIDIA GPU: `nvidia-smi` should list it, with a driver for CUDA 11 or later.",
    "hip": "For an AMD GPU: `rocminfo` should list it, with ROCm 5 or later.",
    "opencl": "For an Intel or other GPU: `clinfo` should list it.",
}
_PACKAGES = re.compile(r"numpy|ml.dtypes|torch|cupy.*|jax.*|transformers|bitsandbytes|rocm.*")
# By name, never by a vendor's prefix: the report is for pasting in public.
_VARIABLES = re.compile(
    r"UNMOAT_(?!TOKEN$)\w+|(CUDA|HIP|ROCR|NVIDIA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
    r"|CUDA_DEVICE_ORDER|HSA_OVERRIDE_GFX_VERSION\w*|(ROCM|HIP)_(PATH|HOME)"
    r"|OCL_ICD_(VENDORS|FILENAMES)|ZE_AFFINITY_MASK|LD_LIBRARY_PATH|LD_PRELOAD"
)
_N, _K = 128, 512
_TOKENS = (1, 8, 48, 160)  # every kernel takes at least one of these


def _known_nf4(rng: np.random.Generator) -> tuple[NDArray[Any], um.Quantized]:
    codes = rng.integers(0, 16, (_N * _K // 64, 64), np.uint8)
    codes[:, 0] = 15  # 1.0, so that each block's largest value is its scale
    scales = np.exp2(rng.integers(-2, 3, len(codes))).astype(np.float32)
    table = np.frombuffer(_native.format_table(FORMATS["nf4"].code), np.float32)
    values = (table[codes] * scales[:, None]).reshape(_N, _K)
    return values, um.Quantized((codes[:, ::2] << 4 | codes[:, 1::2]).ravel(), scales, (_N, _K))


def _known_mxfp4(rng: np.random.Generator) -> tuple[NDArray[Any], um.Quantized]:
    codes = rng.integers(0, 16, (_N, _K), np.uint8)
    codes[:, ::32] = 7  # 6.0, so that encoding finds each block's scale again
    exponents = rng.integers(-4, 1, (_N, _K // 32))
    values = np.ldexp(codes.view(float4_e2m1fn).astype(np.float32), exponents.repeat(32, 1))
    data, scales = codes[:, ::2] | codes[:, 1::2] << 4, (exponents + 127).astype(np.uint8)
    return values, um.Quantized(data, scales, (_N, _K), "mxfp4")


_KNOWN = {"nf4": _known_nf4, "mxfp4": _known_mxfp4}


@functools.cache
def _known_weight(format: str) -> tuple[NDArray[Any], um.Quantized]:
    """Values that the format holds exactly, and their encoding."""
    return _KNOWN[format](np.random.default_rng(0))


def _check_quantize(device: str, kernel: str, format: str) -> bool:
    values, known = _known_weight(format)
    q = um.quantize(um.to_device(values, device), format, kernel=kernel)
    return np.array_equal(q.data.numpy(), known.data) and np.array_equal(
        q.scales.numpy(), known.scales
    )


def _check_dequantize(device: str, kernel: str, format: str) -> bool:
    values, known = _known_weight(format)
    return np.array_equal(um.dequantize(um.to_device(known, device), kernel=kernel).numpy(), values)


def _linear_error(device: str, kernel: str | None, format: str, dtype: str, tokens: int) -> float:
    values, known = _known_weight(format)
    x = np.random.default_rng(tokens).standard_normal((tokens, _K)).astype(dtype)
    y = um.linear(um.to_device(x, device), um.to_device(known, device), kernel=kernel).numpy()
    expected = x.astype(np.float64) @ values.T
    return float(np.linalg.norm(y.astype(np.float64) - expected) / np.linalg.norm(expected))


def _check_linear(device: str, kernel: str, format: str) -> bool:
    """In the first dtype that the kernel takes."""
    rounds = kernel.startswith("a8_")
    for dtype, tolerance in TOLERANCES.items():
        errors = []
        for tokens in _TOKENS:
            with contextlib.suppress(um.UnsupportedError), um.allow_8bit_activations(rounds):
                errors.append(_linear_error(device, kernel, format, dtype, tokens))
        if errors:
            return all(error <= (ROUNDED_TOLERANCE if rounds else tolerance) for error in errors)
    raise um.UnsupportedError("it takes none of the self-test's shapes")


def _check_dtype(device: str, dtype: str) -> bool:
    return _linear_error(device, None, "nf4", dtype, 1) <= TOLERANCES[dtype]


def _in_each_format(check: Callable[[str, str, str], bool], device: str, kernel: str) -> bool:
    results = []
    for format in _KNOWN:
        with contextlib.suppress(um.UnsupportedError):
            results.append(check(device, kernel, format))
    if not results:
        raise um.UnsupportedError("it takes none of the self-test's formats and shapes")
    return all(results)


_CHECKS = {
    "quantize": functools.partial(_in_each_format, _check_quantize),
    "dequantize": functools.partial(_in_each_format, _check_dequantize),
    "linear": functools.partial(_in_each_format, _check_linear),
}


def _verdict(check: Callable[[str, str], bool], device: str, subject: str) -> str:
    try:
        return "passed" if check(device, subject) else "failed: wrong answer"
    except um.UnsupportedError as error:
        return f"not tested: {one_line(error)}"
    except (um.Error, ValueError) as error:
        return f"failed: {one_line(error)}"


def _examine(device: _devices.Device) -> dict[str, Any]:
    info = _devices.describe(device)
    label = info["device"]
    info["kernels"] = {
        operation: {name: _verdict(check, label, name) for name in um.kernels(operation, label)}
        for operation, check in _CHECKS.items()
    }
    dtypes = info["dtypes"] = {name: _verdict(_check_dtype, label, name) for name in TOLERANCES}
    info["lacks"] = [name for name, verdict in dtypes.items() if verdict.startswith("not tested")]
    verdicts = [v for group in (*info["kernels"].values(), dtypes) for v in group.values()]
    failed = "passed" not in verdicts or any(verdict.startswith("failed") for verdict in verdicts)
    info["self_test"] = "failed" if failed else "passed"
    return info


def _setting() -> dict[str, Any]:
    """Versions come from metadata, since importing a framework could load another runtime."""
    installed = ((each.name or "", each) for each in importlib.metadata.distributions())
    packages = {name: each.version for name, each in installed if _PACKAGES.fullmatch(name.lower())}
    return {
        "version": um.__version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": dict(sorted(packages.items())),
        "environment": {k: v for k, v in sorted(os.environ.items()) if _VARIABLES.fullmatch(k)},
    }


def _report() -> dict[str, Any]:
    counts, devices, missing = dict.fromkeys(_devices.BACKENDS, 0), [], []
    for backend, name in enumerate(_devices.BACKENDS):
        try:
            counts[name] = _native.device_count(backend)
        except (um.Error, ValueError) as error:
            missing.append({"device": name, "reason": one_line(error), "advice": _ADVICE[name]})
        for index in range(counts[name]):
            try:
                devices.append(_examine((backend, index)))
            except (um.Error, ValueError) as error:
                label = _devices.label((backend, index))
                missing.append({"device": label, "reason": one_line(error), "advice": ""})
    hardware = {"backends": counts, "devices": devices, "missing": missing}
    return {**_setting(), **hardware, "bitsandbytes": doctor_plugin.examine()}


def _list(verdicts: dict[str, str]) -> str:
    return ", ".join(
        name if verdict == "passed" else f"{name} ({verdict})" for name, verdict in verdicts.items()
    )


def _print_device(info: dict[str, Any]) -> None:
    print(f"\n{info['device']}: {info['name']}")
    units = "threads" if info["device"] == "cpu" else f"units, waves of {info['wave_width']}"
    rows = {
        "hardware": f"{info['architecture']}, {info['units']} {units}, "
        f"{info['memory_bytes'] / 2**30:.1f} GiB",
        "driver": info["driver"],
        "features": " ".join(info["features"]),
        "code": f"{info['code']} ({info['evidence']})",
        "warning": info["warning"],
        "dtypes": _list({k: v for k, v in info["dtypes"].items() if k not in info["lacks"]}),
        "lacks": ", ".join(info["lacks"]),
        **{operation: _list(kernels) for operation, kernels in info["kernels"].items()},
        "self-test": info["self_test"],
    }
    for name, text in rows.items():
        if text:
            print(f"  {name:<11}{text}")


def _print(report: dict[str, Any]) -> None:
    print(f"unmoat {report['version']}, Python {report['python']}, {report['platform']}")
    for info in report["devices"]:
        _print_device(info)
    for missing in report["missing"]:
        print(f"\n{missing['device']}: unavailable: {missing['reason']}")
        if missing["advice"]:
            print(f"  {missing['advice']}")
    doctor_plugin.show(report["bitsandbytes"])


def run(arguments: argparse.Namespace) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", um.DeviceWarning)  # they are in the report
        report = _report()
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        _print(report)
    failed = [info["device"] for info in report["devices"] if info["self_test"] != "passed"]
    if failed:
        raise um.Error(f"the self-test failed on {', '.join(failed)}; please report it")
    return 0
