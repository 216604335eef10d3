# The files of this folder, for cmake/sparse.cmake.
target_sources(unmoat_objects PRIVATE
  src/sparse/multiply/cpu/table.c
  src/sparse/multiply/multiply_api.c
  src/sparse/multiply/sample_api.c)
unmoat_typed_isa_sources("" src/sparse/multiply/multiply_reference.c)
