"""The plug-in's frame: how it loads, stands aside, switches and is reported."""

import importlib.util
import json
import shutil
import tomllib
import warnings
from pathlib import Path

import pytest
import torch

from support import ROOT, relative_error, run_json, run_python
from unmoat import _devices, _native
from unmoat._bitsandbytes import devices, hooks
from unmoat._cli import doctor_plugin, peer

bnb = pytest.importorskip("bitsandbytes")

GROUP = "bitsandbytes.backends"
PROGRAM = """
import json, torch, bitsandbytes as bnb
torch.manual_seed(0)
dense = torch.nn.Linear(128, 64)
layer = bnb.nn.Linear4bit(128, 64, quant_type="nf4")
layer.load_state_dict(dense.state_dict())
x = torch.randn(3, 128, requires_grad=True)
y = layer.to("cpu")(x)
y.sum().backward()
assert (y - dense(x)).norm() < 0.2 * y.norm()
"""
PRINT_CALLS = "from unmoat._bitsandbytes import calls; print(json.dumps(calls))"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """First on a new interpreter's path, with the entry point that an installation declares."""
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    info = tmp_path / "unmoat-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: unmoat\nVersion: 0\n")
    (info / "entry_points.txt").write_text(f"[{GROUP}]\nunmoat = {points[GROUP]['unmoat']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def copy_without_libraries(site):
    source, ignore = Path(bnb.__file__).parent, shutil.ignore_patterns("*.so")
    return shutil.copytree(source, site / "bitsandbytes", ignore=ignore)


def succeed(*arguments, wanted="1"):
    # Or bitsandbytes would spend seconds compiling its own kernels.
    env = {"UNMOAT_BITSANDBYTES": wanted, "TORCHDYNAMO_DISABLE": "1"}
    process = run_python(*arguments, env=env)
    assert process.returncode == 0, process.stderr
    return process


def test_it_loads_itself_silently_and_needs_no_library_of_bitsandbytes(site):
    copy_without_libraries(site)
    lacks_library = "assert 'Mock' in type(bnb.cextension.lib).__name__\n"
    process = succeed("-c", PROGRAM + lacks_library + PRINT_CALLS)
    calls = json.loads(process.stdout)
    assert calls["quantize_4bit"] == calls["matmul_4bit"] == calls["matmul_4bit.backward"] == 1
    assert "Unmoat" not in process.stderr
    assert "Overriding" not in process.stderr


def test_the_variable_turns_it_off(site):
    process = succeed("-c", PROGRAM + PRINT_CALLS, wanted="0")
    assert json.loads(process.stdout) == {}
    assert "Unmoat" not in process.stderr


def test_an_unknown_version_gets_one_warning_even_where_warnings_are_errors(site):
    source = copy_without_libraries(site) / "__init__.py"
    source.write_text(source.read_text().replace(f'"{bnb.__version__}"', '"0.51.0"'))
    process = succeed("-W", "error::RuntimeWarning", "-c", PROGRAM + PRINT_CALLS)
    assert json.loads(process.stdout) == {}
    assert process.stderr.count("knows bitsandbytes 0.49 and 0.50, not 0.51.0") == 1


def test_a_broken_installation_does_not_break_bitsandbytes(site):
    process = succeed("-c", "import sys; sys.modules['unmoat._native'] = None" + PROGRAM)
    assert process.stderr.count("Unmoat leaves bitsandbytes to its own kernels") == 1


def test_a_failure_to_install_leaves_no_hook_behind(plugin, monkeypatch):
    plugin.disable()
    stock = bnb.matmul_4bit
    with monkeypatch.context() as patch:
        patch.setenv("UNMOAT_BITSANDBYTES", "1")
        patch.setattr(hooks, "_replacements", None)  # the last thing installed
        with pytest.warns(RuntimeWarning, match="leaves bitsandbytes to its own kernels"):
            plugin.register()
    bnb.functional.quantize_4bit(torch.randn(64))
    assert (plugin.served(), plugin.calls) == ([], {})
    assert bnb.matmul_4bit is stock


def test_an_unknown_device_gets_one_warning(monkeypatch):
    def missing(device):
        raise _native.Error("no code for gfx803")

    monkeypatch.setattr(devices, "_verdicts", {})
    monkeypatch.setattr(devices, "_reasons_given", set())
    monkeypatch.setattr(_native, "device_describe", missing)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for name in ("cuda:0", "cuda:1", "cuda:0", "meta", "xpu:0", "xpu:0"):
            assert not devices._open(torch.device(name))
    first, second = (str(warning.message) for warning in caught)
    assert "cuda:0 is unavailable: no code for gfx803" in first
    assert "not those on xpu" in second


def test_bitsandbytes_takes_the_calls_for_a_device_that_is_not_served(plugin, monkeypatch):
    w = torch.randn(8, 64)
    monkeypatch.setattr(hooks, "serves", lambda tensor: False)
    decoded = bnb.functional.dequantize_4bit(*bnb.functional.quantize_4bit(w, quant_type="nf4"))
    assert relative_error(decoded, w) < 0.12
    assert (plugin.calls, plugin.declined) == ({}, {"quantize_4bit": 1, "dequantize_4bit": 1})


def test_it_switches_within_a_process(plugin, device):
    held = bnb.matmul_4bit  # as after `from bitsandbytes import matmul_4bit`

    def calls_made():
        plugin.calls.clear()
        codes, state = bnb.functional.quantize_4bit(torch.randn(8, 64, device=device))
        held(torch.randn(2, 64, device=device), codes.t(), state)
        return plugin.calls

    for _ in range(2):
        with plugin.switched(False):
            assert calls_made() == {}
            assert bnb.matmul_4bit is held.__wrapped__
        assert calls_made() == {"quantize_4bit": 1, "matmul_4bit": 1}


def test_it_serves_every_operator_of_bitsandbytes(plugin):
    names = torch._C._dispatch_get_all_op_names()
    theirs = {name.split("::")[1] for name in names if name.startswith("bitsandbytes::")}
    assert "quantize_4bit" in theirs
    assert theirs <= set(plugin.served())


def test_the_benchmarks_peer_is_stock(plugin):
    peer.library()
    assert not plugin.is_enabled()


def test_doctor_lists_what_is_served(site, monkeypatch, capsys):
    monkeypatch.delenv("UNMOAT_BITSANDBYTES")
    monkeypatch.setattr(_devices, "BACKENDS", ["cpu"])
    report = run_json(capsys, "doctor")["bitsandbytes"]
    assert (report["reason"], report["devices"]["cpu"]) == (None, "served")
    doctor_plugin.show(report)
    output = capsys.readouterr().out
    assert f"on, for bitsandbytes {bnb.__version__}" in output
    assert "dequantize_4bit.out" in output


def test_doctor_says_why_nothing_is_served(site, monkeypatch):
    assert doctor_plugin.examine()["reason"] == "UNMOAT_BITSANDBYTES is 0"
    monkeypatch.delenv("UNMOAT_BITSANDBYTES")
    (site / "torch.py").write_text("raise OSError('libtorch is missing')")
    assert doctor_plugin.examine()["reason"].endswith("failed: OSError: libtorch is missing")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert doctor_plugin.examine()["reason"] == "bitsandbytes is not installed"
