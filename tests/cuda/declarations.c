/* Compares our declarations of the CUDA driver and cuBLASLt with the real headers. */
#include <stdio.h>

#ifndef UM_CUDA_REAL_TYPES

int main(void) {
    puts("skipped: the CUDA headers are not installed");
    return 77;
}

#else

#include <cublasLt.h>
#include <cuda.h>

#include "device/cuda/blas.h"
#include "kernel/tile_map.h"

static int passed, failed;

static void check(bool holds, const char *what) {
    *(holds ? &passed : &failed) += 1;
    if (!holds)
        printf("FAIL %s\n", what);
}

#define CONSTANT(name, value) check((int)(name) == (value), #name);
// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define FUNCTION(result, name, parameters)                                                         \
    check(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define MEMBER(ours, our_member, theirs, their_member)                                             \
    check(offsetof(ours, our_member) == offsetof(theirs, their_member) &&                          \
              sizeof(ours) == sizeof(theirs),                                                      \
          #their_member)

// NOLINTNEXTLINE(readability-function-size)
int main(void) {
    UM_CUDA_CONSTANTS(CONSTANT)
    UM_BLAS_CONSTANTS(CONSTANT)
    UM_CUDA_FUNCTIONS(FUNCTION)
    UM_BLAS_FUNCTIONS(FUNCTION)
    UM_CUDA_HOPPER_FUNCTIONS(FUNCTION)
    UM_CUDA_PEER_FUNCTIONS(FUNCTION)
    UM_CUDA_GUEST_FUNCTIONS(FUNCTION)
    check(sizeof(CUuuid) == 16 && sizeof(CUipcMemHandle) == 64, "the sizes of handles");
#if CUDA_VERSION >= 12040
    UM_CUDA_LOADING_FUNCTIONS(FUNCTION)
#endif
    MEMBER(um_cuda_attribute, value, CUlaunchAttribute, value);
    MEMBER(um_cuda_launch, block, CUlaunchConfig, blockDimX);
    MEMBER(um_cuda_launch, shared_bytes, CUlaunchConfig, sharedMemBytes);
    MEMBER(um_cuda_launch, stream, CUlaunchConfig, hStream);
    MEMBER(um_cuda_launch, attributes, CUlaunchConfig, attrs);
    MEMBER(um_cuda_launch, attribute_count, CUlaunchConfig, numAttrs);
    MEMBER(um_blas_choice, rest, cublasLtMatmulHeuristicResult_t, workspaceSize);
    MEMBER(um_tile_map, opaque, CUtensorMap, opaque);
    check(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES == 6 &&
              CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES == 7,
          "the alignments of A to D follow on");
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}

#endif
