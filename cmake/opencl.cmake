target_sources(unmoat_objects PRIVATE src/device/opencl/backend.c)
