"""Installs from an sdist and from a git URL, each in a clean environment, and runs the main job.

Usage: from_source.py SDIST CHECKOUT
"""

import sys
from pathlib import Path

from wheel_check import install_and_run

if __name__ == "__main__":
    sdist, checkout = (Path(path).resolve() for path in sys.argv[1:])
    for source in (str(sdist), f"git+{checkout.as_uri()}"):
        install_and_run(source, "--config-settings=cmake.define.UNMOAT_GPU_TARGETS=native")
        print(f"{source} installs and runs")
