#include "core/simd/avx2.h"

#include "quant/cpu/decode_body.h"
#include "quant/cpu/encode_body.h"

um_status um_quantize_avx2(const um_job *job) { return um_quantize_with(job, encode_blocks); }
um_status um_dequantize_avx2(const um_job *job) { return um_dequantize_with(job, decode_groups); }
