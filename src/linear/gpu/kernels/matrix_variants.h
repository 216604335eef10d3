/* Every entry point of the matrix kernel: name, tokens, dtype and group. */
#ifndef UM_LINEAR_MATRIX_VARIANTS_H
#define UM_LINEAR_MATRIX_VARIANTS_H

#define UM_MATRIX_F16_VARIANTS(X)                                                                  \
    X(um_linear_q4_matrix_m8_f16_g32, 8, F16, 32)                                                  \
    X(um_linear_q4_matrix_m8_f16_g64, 8, F16, 64)                                                  \
    X(um_linear_q4_matrix_m16_f16_g32, 16, F16, 32)                                                \
    X(um_linear_q4_matrix_m16_f16_g64, 16, F16, 64)                                                \
    X(um_linear_q4_matrix_m32_f16_g32, 32, F16, 32)                                                \
    X(um_linear_q4_matrix_m32_f16_g64, 32, F16, 64)                                                \
    X(um_linear_q4_matrix_m64_f16_g32, 64, F16, 32)                                                \
    X(um_linear_q4_matrix_m64_f16_g64, 64, F16, 64)

#define UM_MATRIX_BF16_VARIANTS(X)                                                                 \
    X(um_linear_q4_matrix_m8_bf16_g32, 8, BF16, 32)                                                \
    X(um_linear_q4_matrix_m8_bf16_g64, 8, BF16, 64)                                                \
    X(um_linear_q4_matrix_m16_bf16_g32, 16, BF16, 32)                                              \
    X(um_linear_q4_matrix_m16_bf16_g64, 16, BF16, 64)                                              \
    X(um_linear_q4_matrix_m32_bf16_g32, 32, BF16, 32)                                              \
    X(um_linear_q4_matrix_m32_bf16_g64, 32, BF16, 64)                                              \
    X(um_linear_q4_matrix_m64_bf16_g32, 64, BF16, 32)                                              \
    X(um_linear_q4_matrix_m64_bf16_g64, 64, BF16, 64)

#endif
