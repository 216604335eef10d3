#ifndef UM_SIMULATOR_OWN_KERNEL_H
#define UM_SIMULATOR_OWN_KERNEL_H

#include "values.h"

void try_own_kernel(test_rank *self);

#endif
