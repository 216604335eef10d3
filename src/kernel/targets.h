/* The kinds of GPU that kernels are compiled for. The build sets UM_TARGET to one of them; host
 * code finds it in the device's context, and so can work out the same sizes as a kernel. */
#ifndef UM_KERNEL_TARGETS_H
#define UM_KERNEL_TARGETS_H

#define UM_TARGET_SM70 1 /* no matrix tile */
#define UM_TARGET_SM80 2
#define UM_TARGET_SM90 3
#define UM_TARGET_CDNA 4
#define UM_TARGET_RDNA3 5
#define UM_TARGET_OPENCL 6

#define UM_TARGET_IS_NVIDIA(target) ((target) <= UM_TARGET_SM90)
#define UM_TARGET_IS_AMD(target) ((target) == UM_TARGET_CDNA || (target) == UM_TARGET_RDNA3)

#define UM_TARGET_WAVE(target) ((target) == UM_TARGET_CDNA ? 64 : 32)
#define UM_TARGET_TILE_TOKENS(target) (UM_TARGET_IS_AMD(target) ? 16 : 8)

/* The most shared memory that a block may have on every device of the target. */
#define UM_TARGET_SHARED_BYTES(target)                                                             \
    (1024 * ((target) == UM_TARGET_SM90   ? 227                                                    \
             : (target) == UM_TARGET_SM80 ? 99                                                     \
             : (target) == UM_TARGET_SM70 ? 48                                                     \
                                          : 64))

#endif
