target_sources(unmoat_objects PRIVATE src/device/hip/backend.c)
