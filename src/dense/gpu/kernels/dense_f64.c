#include "kernel/kernel.h"

#include "kernel/double_bits.h"

typedef double um_real;
#define UM_TYPED(name) name##_f64
#define um_root um_sqrt64
#define um_real_fma um_fma64
#define um_real_of_bits um_bits_f64

#include "dense/gpu/kernels/covariance.h"
#include "dense/gpu/kernels/gram.h"
