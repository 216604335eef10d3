/* Unmoat: machine-learning kernels for every vendor. This header includes all the others. */
#ifndef UNMOAT_H
#define UNMOAT_H

#include "blockwise.h"
#include "comm.h"
#include "core.h"
#include "device.h"
#include "int8.h"
#include "linear.h"
#include "moe.h"
#include "opencl.h"
#include "optim.h"
#include "quant.h"
#include "sparse.h"

#endif
