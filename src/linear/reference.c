#include "linear/reference.h"

#include "core/floats.h"
#include "quant/reference.h"

um_status um_linear_reference(const um_job *job) {
    const um_linear_job *linear = (const um_linear_job *)job;
    const void *in = um_buffer_pointer(linear->in), *bias = um_buffer_pointer(linear->bias);
    void *out = um_buffer_pointer(linear->out);
    int64_t outputs = linear->backward ? linear->k : linear->n;
    int64_t depth = linear->backward ? linear->n : linear->k;
    for (int64_t token = 0; token < linear->m; token++)
        for (int64_t o = 0; o < outputs; o++) {
            double sum = bias ? um_load_float(bias, linear->dtype, o) : 0;
            for (int64_t d = 0; d < depth; d++) {
                int64_t index = linear->backward ? d * linear->k + o : o * linear->k + d;
                sum += (double)um_load_float(in, linear->dtype, token * depth + d) *
                       um_packed_value(&linear->weight, index);
            }
            um_store_float(out, linear->dtype, token * outputs + o, (float)sum);
        }
    return UM_OK;
}
