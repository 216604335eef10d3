set(UNMOAT_GPU_TARGETS "all" CACHE STRING "GPU code to embed: all, native, none, or a list")
target_sources(unmoat_objects PRIVATE src/device/cuda.c src/quant/gpu/table.c src/linear/gpu/table.c)
