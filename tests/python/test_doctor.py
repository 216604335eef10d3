"""Each cause of a missing or doubtful device, through `unmoat doctor` with fake drivers."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import unmoat as um
from support import ROOT, output_of, run_json, run_python
from unmoat import _devices
from unmoat._cli import doctor, main

DOCTOR = "from unmoat._cli import main; status = main(['doctor', '--json'])\n"
IN_A_CHILD = f"""
import os, sys
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
{DOCTOR}"""


def rocm(version):
    major, minor = map(int, version.split("."))
    return str(major * 10_000_000 + minor * 100_000 + 42134)


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    folder = tmp_path_factory.mktemp("drivers")
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    for source, name in (("cuda/stand_in_driver", "libcuda.so.1"), ("python/fake_hip", "hip.so")):
        subprocess.run([*command, ROOT / f"tests/{source}.c", "-o", folder / name], check=True)
    return folder


@pytest.fixture
def machine(drivers, tmp_path, monkeypatch):
    """Makes the environment of a machine with that ROCm, and no other GPU."""
    for name in ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)

    def make(version="7.2", **variables):
        (tmp_path / "lib").mkdir()
        if version:
            shutil.copy(drivers / "hip.so", tmp_path / f"lib/libamdhip64.so.{max(version[0], '5')}")
        (tmp_path / "lib/libcuda.so.1").write_text("not a library")
        return {
            "ROCM_PATH": str(tmp_path),
            "LD_LIBRARY_PATH": f"{tmp_path}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}",
            "OCL_ICD_VENDORS": str(tmp_path),
            "FAKE_VERSION": rocm(version or "0.0"),
            **variables,
        }

    return make


def report_of(env, script=DOCTOR):
    process = run_python("-c", script, env=env)
    assert "Traceback" not in process.stderr
    assert "Warning" not in process.stderr
    report = json.loads(process.stdout)
    assert report["devices"][0]["self_test"] == "passed"  # the CPU works, whatever else is wrong
    return report


def reasons(report):
    return {missing["device"]: missing["reason"] for missing in report["missing"]}


def fake_radeon(report):
    if "-DUNMOAT_EXTRA_AMD_TARGETS=gfx1100" in str(reasons(report)):
        pytest.skip("this build has no code for gfx1100")
    (info,) = (info for info in report["devices"] if info["architecture"] == "gfx1100")
    return info


def test_bnb_2014_no_runtime(machine, drivers):
    if Path("/opt/rocm").exists():
        pytest.skip("ROCm is installed")
    report = report_of(machine(None, LD_PRELOAD=str(drivers / "hip.so"), FAKE_NO_ROCM="1"))
    assert "no HIP runtime" in reasons(report)["hip"]
    assert "install ROCm" in reasons(report)["hip"]


def test_every_back_end_is_listed_with_advice(machine):
    report = report_of(machine())
    assert report["backends"] == {"cpu": 1, "cuda": 0, "hip": 0, "opencl": 0}
    assert list(reasons(report)) == ["cuda", "hip", "opencl"]
    assert "install NVIDIA's driver" in reasons(report)["cuda"]
    assert all(missing["advice"] for missing in report["missing"])


@pytest.mark.parametrize("version", ["6.4", "7.2", "7.14"])
def test_bnb_2014_any_rocm_version_is_found_and_named(machine, version):
    info = fake_radeon(report_of(machine(version, FAKE_GFX="gfx1100")))
    assert info["driver"].split()[-1] == version
    assert (info["device"], info["code"], info["wave_width"]) == ("hip:0", "gfx1100", 32)
    assert info["evidence"] != "run on hardware"


def test_rocm_too_old(machine):
    reason = reasons(report_of(machine("4.5", FAKE_GFX="gfx1100")))["hip"]
    assert "too old: it is 4.5" in reason
    assert "update ROCm" in reason


@pytest.mark.parametrize(
    ("variables", "cause", "cure"),
    [
        ({"FAKE_KFD_ERRNO": str(errno.EACCES)}, "no permission to use /dev/kfd", "usermod"),
        ({"FAKE_KFD_ERRNO": str(errno.ENOENT)}, "there is no /dev/kfd", "amdgpu"),
        ({"HIP_VISIBLE_DEVICES": "7"}, 'HIP_VISIBLE_DEVICES is "7"', "unset"),
        ({"ROCR_VISIBLE_DEVICES": "7"}, 'ROCR_VISIBLE_DEVICES is "7"', "unset"),
        ({"CUDA_VISIBLE_DEVICES": "7"}, 'CUDA_VISIBLE_DEVICES is "7"', "unset"),
    ],
)
def test_why_rocm_sees_no_device(machine, drivers, variables, cause, cure):
    reason = reasons(report_of(machine(LD_PRELOAD=str(drivers / "hip.so"), **variables)))["hip"]
    assert cause in reason
    assert cure in reason


@pytest.mark.parametrize(
    ("version", "devices", "cause", "cure"),
    [(10020, 1, "too old", "update"), (12000, 0, 'CUDA_VISIBLE_DEVICES is "7"', "unset")],
)
def test_why_cuda_is_missing(machine, drivers, version, devices, cause, cure):
    script = f"""
import ctypes
(ctypes.c_int * 2).in_dll(ctypes.CDLL("libcuda.so.1"), "stand_in")[:] = {version}, {devices}
{DOCTOR}"""
    env = machine(CUDA_VISIBLE_DEVICES="7")
    env["LD_LIBRARY_PATH"] = f"{drivers}:{env['LD_LIBRARY_PATH']}"
    reason = reasons(report_of(env, script))["cuda"]
    assert cause in reason
    assert cure in reason


def test_a_runtime_initialised_before_a_fork(machine):
    script = f"from unmoat import _native; _native.device_count({_devices.HIP}){IN_A_CHILD}"
    reason = reasons(report_of(machine(FAKE_GFX="gfx1100"), script))["hip"]
    assert "fork" in reason
    assert "spawn" in reason


def test_one_failing_device_does_not_hide_the_others(machine):
    env = machine(FAKE_GFX="gfx803 gfx1100 gfx1036")
    report = report_of(env)
    assert "gfx803" in reasons(report)["hip:0"]
    assert "-DUNMOAT_EXTRA_AMD_TARGETS=gfx1036" in reasons(report)["hip:2"]
    info = fake_radeon(report)  # whose kernels do nothing
    assert (info["device"], info["self_test"]) == ("hip:1", "failed")
    assert "q4_matrix" in info["warning"]

    process = run_python("-m", "unmoat", "doctor", env=env)
    assert process.returncode == 1
    assert "the self-test failed on hip:1" in process.stderr
    for text in ("hip:0: unavailable", "waves of 32", info["warning"], info["driver"]):
        assert text in process.stdout


def test_an_overridden_gfx_version_is_reported_and_warned_of_once(machine):
    env = machine(FAKE_GFX="gfx1100 gfx1100", HSA_OVERRIDE_GFX_VERSION="11.0.0")
    report = report_of({**env, "FAKE_GFX": "gfx1100"})
    assert 'HSA_OVERRIDE_GFX_VERSION is "11.0.0"' in fake_radeon(report)["warning"]
    script = """
import warnings, numpy as np, unmoat as um
from unmoat import _native
with warnings.catch_warnings(record=True, action="always") as caught:
    for device in ("cpu", "hip:0", "hip:0"):
        um.quantize(um.to_device(np.ones(64, np.float32), device))
    for _ in range(2):  # as a framework's tensor comes, with no allocation of ours
        view = (4096, (2, 1), 1, (0,), None)
        codes = (4096, (2, 1), 4, (0,), None)
        q = _native.describe_quantized(1, 64, 0, (0,), codes, view, *[None] * 4)
        _native.dequantize(q, view, 0, None, 0, 0)
for each in caught:
    print(each.category.__name__, *str(each.message).split()[:2])
"""
    assert output_of("-c", script, env=env).splitlines() == [
        f"DeviceWarning hip:{index}: HSA_OVERRIDE_GFX_VERSION" for index in (0, 1)
    ]


def test_the_report_has_the_setting_and_no_other_variables(machine):
    secrets = dict.fromkeys(("HF_TOKEN", "CUDA_KEY", "UNMOAT_TOKEN"), "secret")
    report = report_of(machine(HIP_VISIBLE_DEVICES="3", **secrets))
    assert report["version"] == um.__version__
    assert "numpy" in report["packages"]
    assert report["platform"].startswith("Linux")
    assert report["python"].startswith("3.")
    assert report["environment"]["HIP_VISIBLE_DEVICES"] == "3"
    assert "secret" not in json.dumps(report)


def test_a_lacking_dtype_is_listed_and_is_no_failure(monkeypatch, capsys):
    def linear(x, q, kernel):
        if x.dtype == "bfloat16":
            raise um.UnsupportedError("no bf16")
        return right(x, q, kernel=kernel)

    right = um.linear
    monkeypatch.setattr(um, "linear", linear)
    monkeypatch.setattr(doctor._devices, "BACKENDS", ["cpu"])
    assert main(["doctor"]) == 0
    assert "dtypes     float16, float32\n  lacks      bfloat16\n" in capsys.readouterr().out


def test_doctor_tests_every_kernel(capsys, device):
    report = run_json(capsys, "doctor")
    info = next(info for info in report["devices"] if info["device"].startswith(device))
    assert info["self_test"] == "passed"
    assert info["evidence"] in ("run on hardware", "run in the simulator", "only compiled")
    for operation in ("quantize", "dequantize", "linear"):
        assert info["kernels"][operation] == dict.fromkeys(um.kernels(operation, device), "passed")


def test_doctor_needs_no_framework_and_says_why_a_gpu_is_missing():
    script = "import sys; sys.modules['torch'] = None; import unmoat.__main__"
    process = run_python("-c", script, "doctor", env={"CUDA_VISIBLE_DEVICES": ""})
    assert process.returncode == 0, process.stderr
    assert "self-test  passed" in process.stdout
    assert "cuda: unavailable: " in process.stdout
    process = run_python("-c", script, "generate", "model", "--prompt", "a")
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert "pip install" in process.stderr


def test_doctor_fails_on_a_wrong_answer(capsys, wrong_linear):
    cpu = run_json(capsys, "doctor", status=1)["devices"][0]
    assert set(cpu["kernels"]["linear"].values()) == {"failed: wrong answer"}
