/* Every size of the matrix kernel fits the shared memory of every target, and the portable
 * kernels fit 32 KB. */
#include <stdio.h>

#include "core/base.h"

#include "linear/gpu/kernels/linear_args.h"
#include "linear/gpu/kernels/matrix_geometry.h"
#include "linear/gpu/kernels/persistent_args.h"

#define PORTABLE(type) _Static_assert(sizeof(type) <= 32 << 10, #type " is too large")
PORTABLE(um_quantize_shared);
PORTABLE(um_sum_shared);
PORTABLE(um_nest_shared);
PORTABLE(um_rows_shared);
PORTABLE(um_tiled_shared);

int main(void) {
    int passed = 0, failed = 0;
    for (int target = UM_TARGET_SM70; target <= UM_TARGET_XMX16; target++)
        for (int tokens = 8; UM_TARGET_HAS_TILE(target) && tokens <= UM_MATRIX_MAX_TOKENS;
             tokens *= 2) {
            int bytes = um_matrix_shared_bytes(um_matrix_geometry_of(target, tokens));
            bool fits = bytes <= UM_TARGET_SHARED_BYTES(target);
            if (!fits)
                printf("FAIL target %d, %d tokens: %d bytes\n", target, tokens, bytes);
            *(fits ? &passed : &failed) += 1;
        }
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
