"""What importing and computing do to the process."""

import tomllib

import pytest

import unmoat as um
from support import ROOT, output_of


def test_the_package_has_the_version_of_the_library():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == um.__version__


def test_import_loads_no_framework_and_no_driver():
    script = """
import sys, unmoat
print(sorted({"torch", "jax", "cupy", "transformers"} & set(sys.modules)))
print("libcuda" in open("/proc/self/maps").read())
"""
    assert output_of("-c", script).split() == ["[]", "False"]


@pytest.mark.parametrize(
    "before", ["", "import torch; torch.ones(1 << 22).sum()"], ids=["pool", "openmp"]
)
def test_compute_fork_compute(before):
    script = f"""
import os, signal
{before}
import numpy as np, unmoat as um
w = np.random.default_rng(0).standard_normal((2048, 1024), np.float32)
def compute():
    return um.linear(w[:4], um.quantize(w)).tobytes()
expected = compute()
child = os.fork()
if not child:
    signal.alarm(60)
    os._exit(compute() != expected)
print(os.waitpid(child, 0)[1], compute() == expected)
"""
    assert output_of("-c", script).split() == ["0", "True"]


def test_other_threads_run_during_a_call():
    script = """
import sys, threading
import numpy as np, unmoat as um
w = np.ones((512, 1024), np.float32)
q = um.quantize(w)
go, ran = threading.Lock(), []
go.acquire()
threading.Thread(target=lambda: (go.acquire(), ran.append(True))).start()
sys.setswitchinterval(1000)  # so that only a release of the GIL lets the thread run
go.release()
for _ in range(1000):
    if not ran:
        um.linear(w[:16], q)
print(ran)
"""
    assert output_of("-c", script).strip() == "[True]"


def test_the_array_example():
    percent = output_of(ROOT / "examples/quantize_array.py").split()[-1]
    assert 8 < float(percent.removesuffix("%")) < 10


def test_the_adapter_example_learns():
    lines = output_of(ROOT / "examples/train_adapter.py").splitlines()
    first, *_, last = (float(line.split()[-1]) for line in lines)
    assert last < first / 10


def test_a_foreign_array_that_wants_gradients_is_named_without_pytorch():
    script = """
import numpy as np, unmoat as um
class Foreign:
    requires_grad, shape = True, (1, 4)
x = np.ones((1, 4), np.float32)
for call in (um.decoder.gated_silu, lambda a: um.decoder.rms_norm(x, a), lambda a: um.route(a, 1)):
    try:
        call(Foreign())
    except TypeError as error:
        print("is a Foreign" in str(error))
"""
    assert output_of("-c", script).split() == ["True"] * 3
