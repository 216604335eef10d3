#!/bin/bash
# Installs the library, moves it, and builds C and C++ against it by CMake and by pkg-config,
# with the manual's sample.
# Usage: install.sh CMAKE BUILD_FOLDER
set -euo pipefail
cmake=$1 build=$2 outside=$(dirname "$0")/outside
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

"$cmake" --install "$build" --component library --prefix "$folder/first" >/dev/null
mv "$folder/first" "$folder/moved"

"$cmake" -S "$outside" -B "$folder/build" -DCMAKE_PREFIX_PATH="$folder/moved" >/dev/null
"$cmake" --build "$folder/build"
"$folder/build/in_c"
"$folder/build/in_cpp"

PKG_CONFIG_PATH=$(dirname "$(find "$folder/moved" -name unmoat.pc)")
export PKG_CONFIG_PATH
read -ra flags < <(pkg-config --cflags --libs unmoat)
flags+=(-Wall -Wextra -Wpedantic -Werror "-Wl,-rpath,$(pkg-config --variable=libdir unmoat)")
cc -std=c11 "$outside/../../../examples/linear.c" "${flags[@]}" -Wno-missing-field-initializers -lm \
    -o "$folder/in_c"
c++ -std=c++11 "$outside/program.cpp" "${flags[@]}" -o "$folder/in_cpp"
sed -n '/^```c$/,/^```$/{/```/!p}' "$outside/../../../docs/c.md" | cc -xc - "${flags[@]}" -o "$folder/sample"
"$folder/in_c"
"$folder/in_cpp"
"$folder/sample"
readelf --dynamic "$folder/in_c" | grep -F "[libunmoat.so.0]"
