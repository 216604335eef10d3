# Threads and CPU kernels. Only an ISA's own files get its flags, so one binary runs anywhere.
target_sources(unmoat_objects PRIVATE
  src/core/features.c
  src/core/openmp.c
  src/core/pool.c
  src/core/process.c
  src/core/threads.c
  src/device/scan_cpu.c
  src/quant/cpu/cast.c
  src/quant/cpu/codec.c
  src/quant/cpu/decoder.c
  src/quant/cpu/swizzle.c
  src/quant/cpu/table.c
  src/linear/cpu/few.c
  src/linear/cpu/many.c
  src/linear/cpu/table.c
  src/int8/cpu/codec.c
  src/int8/cpu/product.c
  src/int8/cpu/table.c
  src/optim/cpu/table.c
  src/moe/cpu/combine.c
  src/moe/cpu/grouped.c
  src/moe/cpu/moe.c
  src/moe/cpu/route.c
  src/moe/cpu/table.c
  src/moe/cpu/waves.c)

function(unmoat_isa_sources flags)
  target_sources(unmoat_objects PRIVATE ${ARGN})
  if(UNMOAT_SANITIZE OR UNMOAT_SANITIZE_THREADS) # unrolled and instrumented, they take minutes to compile
    list(APPEND flags -O1 -DUM_UNROLL=)
  endif()
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${flags}")
endfunction()

unmoat_isa_sources("" src/quant/cpu/portable.c src/linear/cpu/portable.c src/int8/cpu/portable.c)
# GCC makes vectors of choices between floats only if it need not keep their exceptions.
unmoat_isa_sources("-fno-trapping-math" src/moe/cpu/gates.c)
# And of square roots only if they need not set errno.
set(plain_loops -fno-trapping-math -fno-math-errno)
unmoat_isa_sources("${plain_loops}" src/quant/cpu/blockwise_portable.c src/optim/cpu/portable.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  unmoat_isa_sources("${avx2};${plain_loops}" src/quant/cpu/blockwise_avx2.c src/optim/cpu/avx2.c)
  unmoat_isa_sources("${avx2}" src/quant/cpu/avx2.c src/linear/cpu/avx2.c
                     src/linear/cpu/avx2_integer.c src/linear/cpu/avx2_rounded.c src/int8/cpu/avx2.c)
  unmoat_isa_sources("${avx512}" src/quant/cpu/avx512.c src/linear/cpu/avx512.c)
  unmoat_isa_sources("${avx512};-mavx512vnni" src/linear/cpu/avx512_vnni.c
                     src/linear/cpu/avx512_rounded.c src/int8/cpu/avx512_vnni.c)
  unmoat_isa_sources("${avx512};-mavx512bf16" src/linear/cpu/avx512_bf16.c)
  unmoat_isa_sources("${avx512};-mavx512bf16;-mamx-tile;-mamx-bf16" src/linear/cpu/amx.c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # GCC's early scheduling hoists loads until the sums spill.
  unmoat_isa_sources("$<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>"
                     src/quant/cpu/neon.c src/linear/cpu/neon.c src/int8/cpu/neon.c)
endif()
