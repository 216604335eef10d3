#include "core/simd/avx512.h"

#include "quant/cpu/decode_body.h"
#include "quant/cpu/encode_body.h"

um_status um_quantize_avx512(const um_job *job) { return um_quantize_with(job, encode_blocks); }
um_status um_dequantize_avx512(const um_job *job) { return um_dequantize_with(job, decode_groups); }
