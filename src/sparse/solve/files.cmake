# The files of this folder, for cmake/sparse.cmake.
target_sources(unmoat_objects PRIVATE
  src/sparse/solve/api.c
  src/sparse/solve/cpu/runs.c
  src/sparse/solve/cpu/table.c
  src/sparse/solve/gpu/launch.c
  src/sparse/solve/gpu/schedule.c
  src/sparse/solve/levels.c)
unmoat_typed_isa_sources("-fno-math-errno" src/sparse/solve/cpu/solve_sweeps.c
                         src/sparse/solve/solve_reference.c)
list(APPEND typed_sparse_kernels src/sparse/solve/gpu/kernels/triangular.c)
