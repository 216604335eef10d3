"""Reads AMD code objects, and checks what no run in the simulator can.

Usage: amd_code.py LLVM_SUFFIX FILE...    each file is named MODULE.gfxNNNN
"""

import re
import subprocess
import sys
from pathlib import Path

MATRIX_INSTRUCTIONS = {
    "gfx90a": "v_mfma_f32_16x16x16_?{}",
    "gfx94": "v_mfma_f32_16x16x16_{}",
    "gfx95": "v_mfma_f32_16x16x32_{}",
    "gfx11": "v_wmma_f32_16x16x16_{}",
    "gfx12": "v_wmma_f32_16x16x16_{}",
}
# Matrix instructions for each word of 8 weights that a lane decodes, at 16 tokens.
PER_WORD = {"gfx90a": 2, "gfx94": 2, "gfx95": 1, "gfx11": 0.5, "gfx12": 1}
# For e4m3, e5m2 and e2m1 weights, each with e4m3 activations.
SCALED_INSTRUCTIONS = [
    rf"v_mfma_scale_f32_16x16x128_f8f6f4 .*op_sel_hi:\[0,0,0\]{types} *//"
    for types in ("", " cbsz:1", " cbsz:4")
]
WIDE_LOAD = r"global_load_(dwordx4|b128)"
WIDE_STORE = r"global_store_(dwordx4|b128)"
# One thread's long division indexes an array, once in a launch.
MAY_USE_SCRATCH = {"um_nest_scales"}


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def for_family(table, target):
    return next(value for prefix, value in table.items() if target.startswith(prefix))


def resources(llvm, path):
    notes = output(f"llvm-readelf{llvm}", "--notes", path)
    for entry in re.split(r"^  - ", notes, flags=re.MULTILINE)[1:]:
        fields = dict(re.findall(r"^(?: {4})?\.(\w+): +(\S+)$", entry, flags=re.MULTILINE))
        if "vgpr_count" in fields:
            yield fields


def listings(llvm, path):
    text = output(f"llvm-objdump{llvm}", "--disassemble", "--symbolize-operands", path)
    parts = re.split(r"^[0-9a-f]+ <(um_\w+)>:$", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def faults(target, fields, code):
    name = fields["name"]
    if int(fields["vgpr_spill_count"]):
        yield "spills registers"
    if int(fields["private_segment_fixed_size"]) and name not in MAY_USE_SCRATCH:
        yield "uses scratch"
    # All of it is then given at launch, where shared_bytes.c holds it within the limit.
    if int(fields["group_segment_fixed_size"]):
        yield "has LDS of its own"
    if int(fields["wavefront_size"]) != (64 if target.startswith("gfx9") else 32):
        yield "has the wrong wave width"
    # That multiplies and rounds to f16 by adding zero, which turns -0 into +0.
    if "dequantize" in name and re.search("v_(fma|mad)_mix(lo|hi)", code):
        yield "fuses its product with the conversion"
    wanted = []
    if re.search("matrix|persistent|scaled|rows|um_quantize|scan", name):
        wanted.append(WIDE_LOAD)
    if "dequantize" in name:
        wanted.append(WIDE_STORE)
    if dtype := re.search(r"(?:matrix_m\d+|persistent_[a-z]+)_(b?f16)", name):
        wanted.append(for_family(MATRIX_INSTRUCTIONS, target).format(dtype[1]))
    if "persistent" in name:
        wanted.append("v_perm_b32")
    if "int8_matrix" in name:
        wanted.append(r"v_(mfma|wmma)_i32_16x16x\d+_?iu?8")
    if "scaled_mfma" in name:
        wanted += SCALED_INSTRUCTIONS
    yield from (f"has no {pattern}" for pattern in wanted if not re.search(pattern, code))


def inner_loop(target, code):
    """Instructions for each word that a lane decodes, in the longest run of products."""
    runs = re.split(r"^.*(?:<L\d+>:|s_c?branch|s_barrier).*$", code, flags=re.MULTILINE)
    run = max(runs, key=lambda text: len(re.findall("v_mfma|v_wmma", text)))
    products = len(re.findall("v_mfma|v_wmma", run))
    words = products / for_family(PER_WORD, target)
    vector = len(re.findall(r"^\s+v_", run, flags=re.MULTILINE)) - products
    reads = len(re.findall(r"^\s+ds_(?:read|load)", run, flags=re.MULTILINE))
    return f"{vector / words:.1f} vector and {reads / words:.1f} LDS instructions a word"


def main(llvm, *paths):
    passed = failed = 0
    for path in paths:
        target, code = Path(path).suffix[1:], listings(llvm, path)
        for fields in resources(llvm, path):
            name = fields["name"]
            found = list(faults(target, fields, code[name]))
            passed, failed = passed + (not found), failed + bool(found)
            if found:
                print(f"FAIL {target} {name}: {', '.join(found)}")
            elif name == "um_linear_q4_matrix_m16_bf16_g64":
                print(f"{target}: {inner_loop(target, code[name])}")
    print(f"{passed} passed, {failed} failed")
    return failed > 0 or passed == 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
