# Threads and CPU kernels.
target_sources(unmoat_objects PRIVATE
  src/core/features.c
  src/core/threads.c
  src/device/scan_cpu.c
  src/quant/cpu/table.c
  src/linear/cpu/table.c)
