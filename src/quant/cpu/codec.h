/* Quantising and dequantising on the CPU: shared loops around each ISA's microkernels. */
#ifndef UM_QUANT_CPU_CODEC_H
#define UM_QUANT_CPU_CODEC_H

#include "quant/cpu/decoder.h"

/* Encodes the whole blocks [first, end) into the job's data and scales[first, end); those of a
 * microscaled format fill whole groups, and their scales go to the job's. Returns whether it met a
 * NaN or an infinity. */
typedef bool (*um_encode_blocks)(const um_quantize_job *job, int64_t first, int64_t end,
                                 float *scales);

/* Decodes the whole groups [first, end) to their places in `out`. */
typedef void (*um_decode_groups)(const um_decoder *decoder, int64_t first, int64_t end, void *out,
                                 int32_t dtype);

um_status um_quantize_with(const um_job *job, um_encode_blocks encode);
um_status um_dequantize_with(const um_job *job, um_decode_groups decode);

um_status um_quantize_avx512(const um_job *job);
um_status um_quantize_avx2(const um_job *job);
um_status um_quantize_neon(const um_job *job);
um_status um_quantize_portable(const um_job *job);

um_status um_dequantize_avx512(const um_job *job);
um_status um_dequantize_avx2(const um_job *job);
um_status um_dequantize_neon(const um_job *job);
um_status um_dequantize_portable(const um_job *job);

#endif
