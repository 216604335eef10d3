"""Installs a wheel beside NumPy alone, and checks that it holds every target and runs.

Usage: wheel_check.py WHEEL IMAGES_FOLDER
"""

import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

AMD = "90a 942 950 1030 1031 1100 1101 1102 1103 1150 1151 1200 1201"
CLANG_TARGETS = {"ptx70", "ptx80", *(f"gfx{name}" for name in AMD.split())}

# Importing must open no driver, and with none to open the CPU must still work.
PROGRAM = """
import re, numpy as np, unmoat as um
assert not re.search("libcuda|amdhip|libOpenCL", open("/proc/self/maps").read())
y = um.linear(np.ones((2, 64), np.float32), um.quantize(np.full((3, 64), 0.5, np.float32), "nf4"))
assert (y == 32).all(), y
"""


def install_and_run(*requirement):
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        install = "python", "-m", "pip", "install", "--quiet", *requirement
        for program, *arguments in (install, ("python", "-I", "-c", PROGRAM), ("unmoat", "doctor")):
            subprocess.run([f"{folder}/bin/{program}", *arguments], check=True, cwd=folder)


def main(wheel, images_folder):
    with zipfile.ZipFile(wheel) as archive:
        extension = archive.read("unmoat/_native.abi3.so")
        assert "unmoat_bitsandbytes/__init__.py" in archive.namelist(), "no entry point"
        for header in ("philox", "channel", "channel/device", "channel/nvidia", "channel/amd"):
            assert f"unmoat/include/unmoat/{header}.h" in archive.namelist(), f"no {header}.h"
    images = [path for path in Path(images_folder).iterdir() if path.suffix != ".d"]
    targets = {path.suffix[1:] for path in images}
    assert targets >= CLANG_TARGETS, f"not built: {CLANG_TARGETS - targets}"
    missing = [path.name for path in images if path.read_bytes() not in extension]
    assert not missing, f"not in the wheel: {missing}"

    assert Path(wheel).stat().st_size < 40e6, "over 40 MB"
    install_and_run(Path(wheel).resolve())
    print(f"The wheel has {' '.join(sorted(targets))}, in {Path(wheel).stat().st_size >> 20} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
