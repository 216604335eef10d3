/* A model of the built-in functions under kernel/vendor/opencl.h. */
#ifndef UM_SIMULATOR_MODELS_OPENCL_H
#define UM_SIMULATOR_MODELS_OPENCL_H

#include "models/language.h"

typedef uint16_t half;

#define get_local_id(dimension) sim_thread()
#define get_group_id(dimension) sim_block()
#define get_num_groups(dimension) sim_blocks()
#define barrier(fence) sim_barrier()
#define intel_sub_group_shuffle_xor(value, mask)                                                   \
    sim_float(sim_shuffle(sim_bits(value), sim_thread() % UM_WAVE ^ (int)(mask)))
#define as_uint sim_bits
#define as_float sim_float
#define fma fmaf
#define fmax fmaxf
#define fabs fabsf
#define sqrt sqrtf
#define exp2 exp2f
#define vload_half(index, from) sim_widen(true, (from)[index])
#define vstore_half_rte(value, index, to) ((to)[index] = sim_narrow(true, value))

#endif
