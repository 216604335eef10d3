# The files of this folder, for cmake/sparse.cmake.
target_sources(unmoat_objects PRIVATE
  src/sparse/product/api.c
  src/sparse/product/cpu/table.c
  src/sparse/product/factors.c
  src/sparse/product/gpu/launch.c)
unmoat_typed_isa_sources("" src/sparse/product/spgemm_reference.c
                         src/sparse/product/cpu/spgemm_portable.c)
list(APPEND sparse_kernels src/sparse/product/gpu/kernels/spgemm_plan.c)
list(APPEND typed_sparse_kernels
  src/sparse/product/gpu/kernels/spgemm_batches.c
  src/sparse/product/gpu/kernels/spgemm_local.c
  src/sparse/product/gpu/kernels/spgemm_pieces.c
  src/sparse/product/gpu/kernels/spgemm_restate.c)
