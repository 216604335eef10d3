/* The last step of every kernel for many tokens. */
#ifndef UM_LINEAR_CPU_STRIP_STORE_H
#define UM_LINEAR_CPU_STRIP_STORE_H

#include "linear/cpu/many.h"

static void store(const um_many *many, int64_t first_output, const float *sums) {
    const um_cpu_product own = *many->product;
    const void *bias = own.bias;
    const int64_t end = um_min(first_output + UM_STRIP, many->outputs);
    for (int64_t token = 0; token < many->tokens; token += UM_LANES)
        for (int64_t output = first_output; output < end; output += UM_LANES) {
            um_vec rows[UM_LANES];
            memcpy(rows, sums + token * UM_STRIP + (output - first_output) * UM_LANES, sizeof rows);
            um_vec_transpose(rows);
            um_vec added = um_vec_load_some(bias, own.dtype, output, bias ? end - output : 0);
            for (int64_t t = 0, tokens = um_min(UM_LANES, many->tokens - token); t < tokens; t++)
                um_vec_store_some(own.out, own.out_dtype,
                                  um_out_start(&own, many->first_token + token + t) + output,
                                  end - output, rows[t] + added);
        }
}

#endif
