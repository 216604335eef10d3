#!/bin/bash
# Compiles the matrix kernels with Intel's offline compiler, and looks for its matrix instruction.
# Usage: xmx_code.sh SOURCE_FOLDER DEVICE TARGET
set -euo pipefail
command -v ocloc >/dev/null || { echo "skipped: ocloc is not installed"; exit 77; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ln -s "$1" src

# check DEVICE TARGET MODULE DTYPE ENTRY_POINTS
check() {
    IGC_ShaderDumpEnable=1 IGC_DumpToCustomDir="$work/$3$4" ocloc compile -q -device "$1" \
        -file "$(ls src/*/gpu/kernels/"$3".c)" \
        -options "-cl-std=CL2.0 -Isrc -DUM_TARGET=UM_TARGET_$2 -DUM_PROGRAM_DTYPE=$4" >log 2>&1 ||
        { cat log; exit 1; }
    # The compiler may try an entry point more than once.
    found=$(grep -l dpas "$3$4"/*.asm | xargs grep -ho 'kernel um_\w*' | sort -u | wc -l)
    echo "$1, $3, dtype $4: dpas in $found of $5 entry points"
    [ "$found" -eq "$5" ]
}

for dtype in 2 3; do # f16 and bf16
    check "$2" "$3" linear_matrix $dtype 8
    check "$2" "$3" persistent_matrix $dtype 3
done
check "$2" "$3" int8_matrix 2 2
