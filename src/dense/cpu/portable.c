#define DOUBLES 2
#include "dense/cpu/gram_body.h"

void um_gram_portable(const um_call *call, um_gram product) { multiply(call, product); }
