/* What a kernel may need of a device. */
#ifndef UM_CORE_FEATURES_H
#define UM_CORE_FEATURES_H

#include "core/base.h"

enum {
    UM_AVX2 = 1 << 0,   /* with FMA and F16C */
    UM_AVX512 = 1 << 1, /* F, BW, DQ and VL */
    UM_AVX512_BF16 = 1 << 2,
    UM_AMX = 1 << 3,
    UM_NEON = 1 << 4,
    UM_AVX512_VNNI = 1 << 5,
    UM_MATRIX = 1 << 16,      /* the GPU's code has the matrix tile */
    UM_CLUSTERS = 1 << 17,    /* blocks can reach one another's shared memory */
    UM_BLAS = 1 << 18,        /* the vendor's BLAS was found */
    UM_HOPPER = 1 << 19,      /* tile maps, mbarriers and wgmma */
    UM_BLAS_BF16 = 1 << 20,   /* that BLAS takes bf16 on this device */
    UM_SCALED_MFMA = 1 << 21, /* gfx950's products of MX operands */
    UM_BLOCK_WAITS = 1 << 22  /* a block that has started goes on running */
};

/* What this processor and its operating system support. */
uint32_t um_cpu_features(void);

/* Whether AVX-512's bf16 dot product is faster than two f32 multiply-adds. On Intel it is not. */
bool um_cpu_has_fast_bf16_dot(void);

#endif
