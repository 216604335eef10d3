/* An f64 and its bits, for the host and for kernels. */
#ifndef UM_KERNEL_DOUBLE_BITS_H
#define UM_KERNEL_DOUBLE_BITS_H

#include "kernel/doubles.h"

typedef union {
    uint64_t bits;
    double value;
} um_double_word;

UM_INLINE double um_bits_f64(uint64_t bits) {
    um_double_word word;
    word.bits = bits;
    return word.value;
}

#endif
