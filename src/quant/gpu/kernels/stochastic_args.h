/* Shared by um_quantize_mx_stochastic and the host code that launches it. */
#ifndef UM_QUANT_STOCHASTIC_ARGS_H
#define UM_QUANT_STOCHASTIC_ARGS_H

#include "quant/gpu/kernels/packed_args.h"
#include "random/args.h"

typedef struct {
    um_codec_args codec;
    um_stream stream;
} um_stochastic_args;

#endif
