# The files of this folder, for cmake/sparse.cmake.
target_sources(unmoat_objects PRIVATE
  src/sparse/multiply/cpu/schedule.c
  src/sparse/multiply/cpu/table.c
  src/sparse/multiply/multiply_api.c
  src/sparse/multiply/sample_api.c)
unmoat_typed_isa_sources("" src/sparse/multiply/multiply_reference.c)
# These loops are made into vectors by hand, and -O3 only makes them larger.
unmoat_typed_isa_sources("-O2" src/sparse/multiply/cpu/sparse_portable.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  unmoat_typed_isa_sources("${avx2};-O2" src/sparse/multiply/cpu/sparse_avx2.c)
endif()
