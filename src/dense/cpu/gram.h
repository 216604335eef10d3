/* The upper triangle of z z^T, for dense z[rows, length] and gram[rows, rows]. */
#ifndef UM_DENSE_CPU_GRAM_H
#define UM_DENSE_CPU_GRAM_H

#include "core/base.h"

typedef struct {
    const double *z;
    double *gram;
    int64_t rows, length;
} um_gram;

typedef void (*um_gram_kernel)(const um_call *call, um_gram product);

void um_gram_avx2(const um_call *call, um_gram product);
void um_gram_portable(const um_call *call, um_gram product);
void um_gram_reference(const um_call *call, um_gram product);

#endif
