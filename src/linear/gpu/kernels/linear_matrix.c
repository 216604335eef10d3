/* The entry points of matrix_multiply.h. */
#include "linear/gpu/kernels/matrix_multiply.h"
#include "linear/gpu/kernels/matrix_variants.h"

#define ENTRY(name, tokens, dtype, group)                                                          \
    UM_KERNEL(UM_MATRIX_THREADS(UM_TARGET), 1)                                                     \
    name(UM_PACKED_BUFFERS, UM_BUFFER(const uint8_t, x), UM_BUFFER(const uint8_t, bias),           \
         UM_BUFFER(uint8_t, y), UM_BUFFER(float, partial_sums), UM_ARGS(um_matrix_args)) {         \
        const um_matrix_operands io = {UM_PACKED_VIEW,      UM_AT(x),       UM_AT(bias), UM_AT(y), \
                                       UM_AT(partial_sums), UM_GIVEN_SHARED};                      \
        um_matrix_multiply(um_matrix_geometry_of(UM_TARGET, tokens), UM_KERNEL_##dtype, group,     \
                           UM_GIVEN_ARGS, io);                                                     \
    }

/* A back end that compiles at run time asks for one um_dtype at a time. */
#if !defined(UM_PROGRAM_DTYPE) || UM_PROGRAM_DTYPE == 2
UM_MATRIX_F16_VARIANTS(ENTRY)
#endif
#if !defined(UM_PROGRAM_DTYPE) || UM_PROGRAM_DTYPE == 3
UM_MATRIX_BF16_VARIANTS(ENTRY)
#endif

/* Finishes splits that were not a cluster. */
UM_KERNEL(UM_SUM_THREADS, 4)
um_linear_sum_splits(UM_BUFFER(const float, partial_sums), UM_BUFFER(const uint8_t, bias),
                     UM_BUFFER(uint8_t, y), UM_ARGS(um_matrix_args)) {
    const um_matrix_args *args = UM_GIVEN_ARGS;
    const int64_t count = args->m * args->n,
                  first = (int64_t)um_block() * UM_SUM_THREADS * 4 + um_thread();
    float sums[4] = {0};
    um_wait_for_inputs();
    for (int split = 0; split < args->splits; split++) {
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            sums[i] += UM_AT(
                partial_sums)[split * count + um_min64(first + i * UM_SUM_THREADS, count - 1)];
    }
    for (int i = 0; i < 4 && first + i * UM_SUM_THREADS < count; i++) {
        const int64_t index = first + i * UM_SUM_THREADS;
        const float own_bias = UM_AT(bias) ? um_load(UM_AT(bias), args->dtype, index % args->n) : 0;
        um_store(UM_AT(y), args->dtype, index, sums[i] + own_bias);
    }
}
