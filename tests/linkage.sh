#!/bin/bash
# The shared library exports exactly what its headers declare, and needs only the C runtime.
# Usage: linkage.sh READELF LIBRARY HEADER_FOLDER
set -euo pipefail
readelf=$1 library=$2 headers=$3

declared=$(grep -h '^UM_API' "$headers"/*.h | grep -o 'um_[a-z0-9_]*(' | tr -d '(' | sort)
exported=$("$readelf" --dyn-syms --wide "$library" |
    awk '$5 ~ /GLOBAL|WEAK/ && $7 != "UND" { print $8 }' | sort)
needed=$("$readelf" --dynamic "$library" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')

failed=0
if [[ -z $declared ]] || ! diff <(echo "$declared") <(echo "$exported"); then
    echo "FAIL: the declared (<) and exported (>) symbols differ"
    failed=$((failed + 1))
fi
if grep -Ev '^(lib(c|m|dl|pthread|rt)\.so|ld-linux)' <<<"$needed"; then
    echo "FAIL: the library needs more than the C runtime"
    failed=$((failed + 1))
fi
echo "$((2 - failed)) passed, $failed failed"
exit "$failed"
