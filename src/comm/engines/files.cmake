# The files of this folder, for cmake/comm.cmake.
target_sources(unmoat_objects PRIVATE
  src/comm/engines/common.c
  src/comm/engines/mpi_collectives.c
  src/comm/engines/mpi_engine.c
  src/comm/engines/mpi_library.c
  src/comm/engines/mpi_session.c
  src/comm/engines/mpi_start.c
  src/comm/engines/mpi_transfers.c
  src/comm/engines/nccl_calls.c
  src/comm/engines/nccl_engine.c
  src/comm/engines/nccl_library.c
  src/comm/engines/nccl_watch.c
  src/comm/engines/staged.c)
