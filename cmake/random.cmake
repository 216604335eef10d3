# The random family. Its loops become vectors only if they need not keep exceptions or set errno.
target_sources(unmoat_objects PRIVATE
  src/random/api.c src/random/reference.c src/random/cpu/table.c src/random/gpu/launch.c)
set(random_kernels src/random/gpu/kernels/random.c src/random/gpu/kernels/random_f64.c)

unmoat_isa_sources("${plain_loops}" src/random/cpu/portable.c)
if(avx2)
  unmoat_isa_sources("${avx2};${plain_loops}" src/random/cpu/avx2.c)
  unmoat_isa_sources("${avx512};${plain_loops};-mprefer-vector-width=512" src/random/cpu/avx512.c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  unmoat_isa_sources("${plain_loops}" src/random/cpu/neon.c)
endif()
