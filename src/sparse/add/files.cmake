# The files of this folder, for cmake/sparse.cmake.
target_sources(unmoat_objects PRIVATE
  src/sparse/add/api.c
  src/sparse/add/cpu/find_steps.c
  src/sparse/add/gpu/launch.c
  src/sparse/add/merge.c)
unmoat_typed_isa_sources("" src/sparse/add/add_reference.c src/sparse/add/cpu/add_fill_cpu.c)
list(APPEND sparse_kernels src/sparse/add/gpu/kernels/add_steps.c)
list(APPEND typed_sparse_kernels src/sparse/add/gpu/kernels/add_fill.c)
