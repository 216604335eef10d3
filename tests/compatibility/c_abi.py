"""Holds the public headers to the recorded ABI, which may grow but not change.

Usage: c_abi.py HEADER_FOLDER [--record]

abidiff reads a stand-in library with a variable for each function, type and constant. That takes a
second, where the real one would have to be built again with debugging information; linkage.sh
shows that the real one exports just those functions.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

RECORD = Path(__file__).with_name("unmoat.abi")
MAY_CHANGE = ("UM_VERSION_",)
# A struct that begins with its size may gain members at its end.
GROWTH = "[suppress_type]\ntype_kind = struct\nname = {}\nhas_data_member_inserted_at = end\n"


def stand_in(headers):
    text = "".join(path.read_text() for path in sorted(headers.glob("*.h")))
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    functions = re.findall(r"^UM_API [^(;]*\b(um_\w+)\(", text, re.MULTILINE)
    types = re.findall(r"} (um_\w+);", text)
    constants = re.findall(r"^#define (UM_\w+) (?:0x)?\d", text, re.MULTILINE)
    for members in re.findall(r"\benum {(.*?)}", text, re.DOTALL):
        constants += re.findall(r"\bUM_\w+", members)
    lines = [f'#include "{name}.h"' for name in ("unmoat", "channel", "philox")]
    lines += [f"__typeof__({name}) *function_{name};" for name in functions]
    lines += [f"{name} *type_{name};" for name in types]
    lines += [
        f"enum {{ value_of_{name} = (int){name} }} constant_{name};"
        for name in sorted(set(constants))
        if not name.startswith(MAY_CHANGE)
    ]
    growing = re.findall(r"struct {\s*uint32_t size;[^}]*} (um_\w+);", text)
    return "\n".join(lines), growing


def main(headers, record=None):
    source, growing = stand_in(Path(headers))
    with tempfile.TemporaryDirectory() as folder:
        library, rules = f"{folder}/unmoat", Path(folder, "rules")
        command = ["cc", "-g", "-shared", f"-I{headers}", f"-fdebug-prefix-map={Path.cwd()}=."]
        subprocess.run([*command, "-xc", "-", "-o", library], input=source, text=True, check=True)
        if record:
            quiet = "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-architecture"
            return subprocess.run(["abidw", *quiet, "--out-file", RECORD, library]).returncode
        rules.write_text("".join(map(GROWTH.format, growing)))
        options = "--no-added-syms", "--no-architecture", "--suppressions", rules
        return subprocess.run(["abidiff", *options, RECORD, library]).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
