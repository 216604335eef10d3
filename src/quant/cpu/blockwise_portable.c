#include "core/simd/portable.h"

#include "quant/cpu/blockwise_body.h"

um_status um_blockwise_portable(const um_job *base) { return code_blocks(base); }
