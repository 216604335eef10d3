/* Casts a run at a time, through a byte for each code. */
#include "core/floats.h"
#include "core/threads.h"
#include "quant/convert_job.h"
#include "quant/small_floats.h"

enum { CUTS = 7, RUN = 1024, THREAD_VALUES = 1 << 16 };

/* A code is the number of cuts below its value's magnitude. Comparing their bits, in the source's
 * own dtype, is a loop that compilers vectorise. */
UM_INLINE int32_t cut_bits(int32_t dtype, uint32_t cut) {
    const float middle = (um_e2m1_to_f32(cut) + um_e2m1_to_f32(cut + 1)) / 2;
    const uint32_t bits = dtype == UM_F32   ? um_f32_bits(middle)
                          : dtype == UM_F16 ? um_f32_to_f16(middle)
                                            : um_f32_to_bf16(middle);
    return (int32_t)(bits - cut % 2); /* a tie leaves an odd code */
}

UM_INLINE void encode(const void *source, int32_t dtype, int64_t first, int count,
                      uint8_t *restrict codes) {
    int32_t cuts[CUTS];
    for (uint32_t cut = 0; cut < CUTS; cut++)
        cuts[cut] = cut_bits(dtype, cut);
    for (int i = 0; i < count; i++) {
        const int32_t bits = dtype == UM_F32 ? ((const int32_t *)source)[first + i]
                                             : ((const int16_t *)source)[first + i];
        int code = bits < 0 ? 8 : 0;
        for (int cut = 0; cut < CUTS; cut++)
            code += dtype == UM_F32 ? (bits & INT32_MAX) > cuts[cut]
                                    : (int16_t)(bits & INT16_MAX) > (int16_t)cuts[cut];
        codes[i] = (uint8_t)code;
    }
}

static void read_codes(const um_cast_job *job, int64_t first, int count, uint8_t *restrict codes) {
    const uint8_t *source = um_buffer_pointer(job->source);
    if (job->source_dtype == UM_F32)
        encode(source, UM_F32, first, count, codes);
    else if (job->source_dtype == UM_F16)
        encode(source, UM_F16, first, count, codes);
    else if (job->source_dtype == UM_BF16)
        encode(source, UM_BF16, first, count, codes);
    else if (job->source_dtype == UM_E2M1)
        for (int i = 0; i < count; i++)
            codes[i] = source[first + i] & 15;
    else
        for (int64_t i = 0; i < count / 2; i++) {
            codes[2 * i] = source[first / 2 + i] & 15;
            codes[2 * i + 1] = source[first / 2 + i] >> 4;
        }
}

UM_INLINE void look_up(const uint8_t *values, size_t bytes, const uint8_t *codes, int count,
                       uint8_t *restrict out) {
    for (int i = 0; i < count; i++)
        memcpy(out + i * bytes, values + codes[i] * bytes, bytes);
}

/* `values` has the 16 values in the output's dtype, if that is a wider one. */
static void write_codes(const um_cast_job *job, const void *values, int64_t first, int count,
                        const uint8_t *restrict codes) {
    uint8_t *out = um_buffer_pointer(job->out);
    if (job->out_dtype == UM_E2M1)
        memcpy(out + first, codes, (size_t)count);
    else if (job->out_dtype == UM_E2M1_X2)
        for (int64_t i = 0; i < count / 2; i++)
            out[first / 2 + i] = (uint8_t)(codes[2 * i] | codes[2 * i + 1] << 4);
    else if (job->out_dtype == UM_F32)
        look_up(values, 4, codes, count, out + first * 4);
    else
        look_up(values, 2, codes, count, out + first * 2);
}

static void cast_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_cast_job *job = argument;
    union {
        float wide[16];
        uint16_t narrow[16];
    } values = {0};
    for (uint32_t code = 0; code < 16 && !um_dtype_is_float4(job->out_dtype); code++)
        um_store_float(&values, job->out_dtype, code, um_e2m1_to_f32(code));
    uint8_t codes[RUN] = {0};
    for (; first < end; first += RUN) {
        const int count = (int)um_min(RUN, end - first);
        read_codes(job, first, count, codes);
        write_codes(job, &values, first, count, codes);
    }
}

static um_status cast(const um_job *base) {
    um_cast_job job = *(const um_cast_job *)base;
    um_parallel_ranges(base->call, um_threads_for(base->call, job.count, THREAD_VALUES), job.count,
                       RUN, cast_range, &job);
    return UM_OK;
}

const um_kernel um_cast_cpu_kernels[] = {
    {.name = "portable", .run = cast},
    {0},
};
