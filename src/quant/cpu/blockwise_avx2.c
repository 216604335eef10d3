#include "core/simd/avx2.h"

#include "quant/cpu/blockwise_body.h"

um_status um_blockwise_avx2(const um_job *base) { return code_blocks(base); }
