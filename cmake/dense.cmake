# The dense family.
target_sources(unmoat_objects PRIVATE
  src/dense/api.c src/dense/reference.c src/dense/cpu/covariance.c src/dense/gpu/launch.c)
set(dense_kernels src/dense/gpu/kernels/dense_f32.c src/dense/gpu/kernels/dense_f64.c)

unmoat_isa_sources(-ffp-contract=fast src/dense/cpu/portable.c)
if(avx2)
  unmoat_isa_sources("${avx2};-ffp-contract=fast" src/dense/cpu/avx2.c)
endif()
