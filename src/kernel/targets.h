/* The kinds of GPU that kernels are compiled for. The build sets UM_TARGET to one of them; host
 * code finds it in the device's context, and so can work out the same sizes as a kernel. */
#ifndef UM_KERNEL_TARGETS_H
#define UM_KERNEL_TARGETS_H

#define UM_TARGET_SM70 1 /* no matrix tile */
#define UM_TARGET_SM80 2
#define UM_TARGET_SM90 3
#define UM_TARGET_CDNA 4   /* gfx90a, gfx942 */
#define UM_TARGET_CDNA4 5  /* gfx950 */
#define UM_TARGET_RDNA2 6  /* gfx103x; no matrix tile */
#define UM_TARGET_RDNA3 7  /* gfx11xx */
#define UM_TARGET_RDNA4 8  /* gfx12xx */
#define UM_TARGET_OPENCL 9 /* a matrix tile of plain multiply-adds */
#define UM_TARGET_XMX8 10  /* OpenCL with Intel's matrix units, in sub-groups of 8: dg2 */
#define UM_TARGET_XMX16 11 /* and of 16: pvc and later */

#define UM_TARGET_IS_NVIDIA(target) ((target) <= UM_TARGET_SM90)
#define UM_TARGET_IS_AMD(target) ((target) >= UM_TARGET_CDNA && (target) <= UM_TARGET_RDNA4)
#define UM_TARGET_IS_CDNA(target) ((target) == UM_TARGET_CDNA || (target) == UM_TARGET_CDNA4)
#define UM_TARGET_IS_OPENCL(target) ((target) >= UM_TARGET_OPENCL)
#define UM_TARGET_HAS_TILE(target) ((target) != UM_TARGET_SM70 && (target) != UM_TARGET_RDNA2)

#define UM_TARGET_WAVE(target)                                                                     \
    (UM_TARGET_IS_CDNA(target)     ? 64                                                            \
     : (target) == UM_TARGET_XMX8  ? 8                                                             \
     : (target) == UM_TARGET_XMX16 ? 16                                                            \
                                   : 32)
#define UM_TARGET_TILE_TOKENS(target) (UM_TARGET_IS_AMD(target) ? 16 : 8)

/* The most shared memory that a block may have on every device of the target. */
#define UM_TARGET_SHARED_BYTES(target)                                                             \
    (1024 * ((target) == UM_TARGET_SM90   ? 227                                                    \
             : (target) == UM_TARGET_SM80 ? 99                                                     \
             : (target) == UM_TARGET_SM70 ? 48                                                     \
                                          : 64))

#endif
