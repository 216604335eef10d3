/* Unmoat: machine-learning kernels for every vendor. This header includes the whole host API. */
#ifndef UNMOAT_H
#define UNMOAT_H

#include "blockwise.h"
#include "comm.h"
#include "core.h"
#include "decoder.h"
#include "dense.h"
#include "device.h"
#include "int8.h"
#include "linear.h"
#include "moe.h"
#include "opencl.h"
#include "optim.h"
#include "quant.h"
#include "random.h"
#include "sparse.h"
#include "xla.h"

#endif
