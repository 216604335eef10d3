#include "linear/cpu/bytes_avx512.h"

#include "linear/cpu/integer_body.h"
#include "linear/cpu/kernels.h"

const um_few_kernel um_integer_avx512_vnni = {integer_token_bytes, arrange_integers,
                                              multiply_integers};
