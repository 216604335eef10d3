#define DOUBLES 4
#include "dense/cpu/gram_body.h"

void um_gram_avx2(const um_call *call, um_gram product) { multiply(call, product); }
