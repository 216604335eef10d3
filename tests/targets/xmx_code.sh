#!/bin/bash
# Compiles the matrix kernel with Intel's offline compiler, and looks for its matrix instruction.
# Usage: xmx_code.sh SOURCE_FOLDER DEVICE TARGET
set -euo pipefail
command -v ocloc >/dev/null || { echo "skipped: ocloc is not installed"; exit 77; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ln -s "$1" src
for dtype in 2 3; do # f16 and bf16
    IGC_ShaderDumpEnable=1 IGC_DumpToCustomDir="$work/$dtype" ocloc compile -q -device "$2" \
        -file src/linear/gpu/kernels/linear_matrix.c \
        -options "-cl-std=CL2.0 -Isrc -DUM_TARGET=UM_TARGET_$3 -DUM_PROGRAM_DTYPE=$dtype" >log 2>&1 ||
        { cat log; exit 1; }
    # The compiler may try an entry point more than once.
    found=$(grep -l dpas "$dtype"/*.asm | xargs grep -ho 'kernel um_linear\w*' | sort -u | wc -l)
    echo "$2, dtype $dtype: dpas in $found of 8 entry points"
    [ "$found" -eq 8 ]
done
