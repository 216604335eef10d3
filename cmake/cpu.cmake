# Threads and CPU kernels.
target_sources(unmoat_objects PRIVATE
  src/core/features.c
  src/core/openmp.c
  src/core/pool.c
  src/core/process.c
  src/core/threads.c
  src/device/scan_cpu.c
  src/quant/cpu/table.c
  src/linear/cpu/table.c)
