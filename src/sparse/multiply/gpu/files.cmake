target_sources(unmoat_objects PRIVATE src/sparse/multiply/gpu/analysis.c
                                      src/sparse/multiply/gpu/multiply.c
                                      src/sparse/multiply/gpu/sample.c)
list(APPEND sparse_kernels src/sparse/multiply/gpu/kernels/product_analysis.c)
list(APPEND typed_sparse_kernels src/sparse/multiply/gpu/kernels/dense_products.c)
