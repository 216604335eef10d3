# The files of this folder, for cmake/sparse.cmake.
target_sources(unmoat_objects PRIVATE
  src/sparse/structure/arrange.c
  src/sparse/structure/check.c
  src/sparse/structure/compress.c
  src/sparse/structure/convert.c
  src/sparse/structure/cpu/line_sort.c
  src/sparse/structure/cpu/sort.c
  src/sparse/structure/cpu/steps.c
  src/sparse/structure/dense.c
  src/sparse/structure/entries.c
  src/sparse/structure/gpu/sort.c
  src/sparse/structure/gpu/steps.c
  src/sparse/structure/reference.c
  src/sparse/structure/rows.c
  src/sparse/structure/scale.c
  src/sparse/structure/selection.c
  src/sparse/structure/table.c)
unmoat_typed_isa_sources("" src/sparse/structure/cpu/value_steps.c)
list(APPEND sparse_kernels
  src/sparse/structure/gpu/kernels/structure_moves.c
  src/sparse/structure/gpu/kernels/structure_near.c
  src/sparse/structure/gpu/kernels/structure_sort.c)
list(APPEND typed_sparse_kernels src/sparse/structure/gpu/kernels/structure_values.c)
