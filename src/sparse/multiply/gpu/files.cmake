target_sources(unmoat_objects PRIVATE src/sparse/multiply/gpu/table.c)
