"""Runs clang-tidy once on each C file, with the flags of the first build that compiles it."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def first_commands(builds: list[Path]) -> dict[Path, dict[str, str]]:
    commands: dict[Path, dict[str, str]] = {}
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            commands.setdefault(Path(entry["directory"], entry["file"]).resolve(), entry)
    return commands


def typed_wrappers(file: Path, commands: dict[Path, dict[str, str]]) -> list[Path]:
    """Of a file that is compiled once for each dtype, a real form and a complex one."""
    names = (f"{file.stem}_f32.c", f"{file.stem}_c128.c")
    return list({path.name: path for path in reversed(commands) if path.name in names}.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang-tidy", default="clang-tidy")
    parser.add_argument("--build", type=Path, action="append", required=True)
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    commands = first_commands(options.build)

    with tempfile.TemporaryDirectory() as database:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        # The builds may be GCC's, whose warnings differ; the compilers report those themselves.
        tidy = [options.clang_tidy, "--quiet", "-p", database, "--extra-arg=-w"]
        tidy.append(f"--config-file={Path(__file__).parents[1] / '.clang-tidy'}")

        def is_clean(file: Path) -> bool:
            paths = [file] if file.resolve() in commands else typed_wrappers(file, commands)
            if not paths:
                print(f"{file}: no build compiles it, so it cannot be checked", flush=True)
                return False
            result = subprocess.run([*tidy, *paths], capture_output=True, text=True, check=False)
            if result.returncode:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            clean = sum(pool.map(is_clean, options.files))

    print(f"clang-tidy: {clean} of {len(options.files)} files are clean")
    return clean != len(options.files)


if __name__ == "__main__":
    sys.exit(main())
