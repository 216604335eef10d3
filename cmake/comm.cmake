# The collectives. Each part lists its own files; `peer_kernels` are for NVIDIA and AMD only.
set(peer_kernels)
foreach(part . group shared engines channels)
  include(${PROJECT_SOURCE_DIR}/src/comm/${part}/files.cmake)
endforeach()
