#include "kernel/kernel.h"

typedef float um_real;
#define UM_TYPED(name) name##_f32
#define um_root um_sqrt
#define um_real_fma um_fma
#define um_real_of_bits(bits) um_bits_f32((uint32_t)(bits))

#include "dense/gpu/kernels/covariance.h"
#include "dense/gpu/kernels/gram.h"
