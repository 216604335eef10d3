# The files of this folder, for cmake/comm.cmake.
target_sources(unmoat_objects PRIVATE
  src/comm/shared/collectives.c
  src/comm/shared/direct.c
  src/comm/shared/messages.c
  src/comm/shared/reduce.c
  src/comm/shared/segment.c
  src/comm/shared/shared.c
  src/comm/shared/waits.c)
unmoat_isa_sources("" src/comm/shared/reduce_portable.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  unmoat_isa_sources("${avx2}" src/comm/shared/reduce_avx2.c)
endif()
