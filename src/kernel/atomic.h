/* Atomics, and what threads that share global memory need. Each vendor supplies, on uint32_t:
 *
 *   um_atomic_add, um_atomic_or, um_atomic_min (address, value), in global memory; the same as
 *   um_shared_atomic_*, with um_shared_atomic_max and um_shared_atomic_swap_if(address, expected,
 *   value). Each returns the old value, and orders nothing else
 *   um_global_barrier()   as um_barrier, but it orders the block's global memory too
 *
 * With UM_HAS_BLOCK_WAITS a block that has started goes on running, so others may wait for it:
 *
 *   um_load_fresh, um_store_fresh, um_load_fresh64, um_store_fresh64   in global memory; whole,
 *       seen by the whole device, and ordering nothing else
 *   um_pause()   must stand in every loop that waits. Lanes of a wave must not wait for each other
 */
#ifndef UM_KERNEL_ATOMIC_H
#define UM_KERNEL_ATOMIC_H

#include "kernel/kernel.h"

#if !UM_TARGET_IS_OPENCL(UM_TARGET)
#define UM_HAS_BLOCK_WAITS
#endif

#ifdef UM_SIMULATED
#include "models/atomic.h"
#elif UM_TARGET_IS_NVIDIA(UM_TARGET)
#include "kernel/vendor/nvidia_atomic.h"
#elif UM_TARGET_IS_AMD(UM_TARGET)
#include "kernel/vendor/amd_atomic.h"
#else
#include "kernel/vendor/opencl_atomic.h"
#endif

#endif
