/* What each ISA's file gives the list of multipliers. */
#ifndef UM_LINEAR_CPU_KERNELS_H
#define UM_LINEAR_CPU_KERNELS_H

#include "linear/cpu/few.h"
#include "linear/cpu/many.h"

extern const um_few_kernel um_integer_avx512_vnni, um_integer_avx2;
extern const um_few_kernel um_rounded_few_avx512_vnni, um_rounded_few_avx2;
extern const um_many_kernel um_rounded_many_avx512_vnni, um_rounded_many_avx2;
extern const um_few_kernel um_few_avx512_bf16, um_few_avx512, um_few_avx2, um_few_neon,
    um_few_portable;
extern const um_many_kernel um_many_amx, um_many_avx512_bf16, um_many_avx512, um_many_avx2,
    um_many_neon, um_many_portable;

#endif
