# The sparse family. Each part lists its own files: host code with target_sources, typed CPU code
# with unmoat_typed_isa_sources, and GPU kernels in the two lists below.
include(${CMAKE_CURRENT_LIST_DIR}/typed.cmake)

target_sources(unmoat_objects PRIVATE src/sparse/analysis.c src/sparse/call.c src/sparse/matrix.c)

set(sparse_kernels)
set(typed_sparse_kernels)
foreach(part structure multiply multiply/gpu add product solve)
  include(${PROJECT_SOURCE_DIR}/src/sparse/${part}/files.cmake)
endforeach()
typed_sources(typed_sparse_kernels ${typed_sparse_kernels})
list(APPEND sparse_kernels ${typed_sparse_kernels})
