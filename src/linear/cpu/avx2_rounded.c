#include "linear/cpu/bytes_avx2.h"

enum { TILE_ROWS = 4, TILE_VECTORS = 2 };

#include "linear/cpu/kernels.h"
#include "linear/cpu/rounded_few_body.h"
#include "linear/cpu/rounded_many_body.h"

const um_few_kernel um_rounded_few_avx2 = {rounded_token_bytes, arrange_rounded,
                                           multiply_rounded_few};
const um_many_kernel um_rounded_many_avx2 = {ROUNDED_MANY_KERNEL};
