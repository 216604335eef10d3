/* Every size of the matrix kernels fits the shared memory of every target, the persistent ones fit
 * 64 KB everywhere, and the portable kernels fit 32 KB. */
#include "../check.h"
#include "core/base.h"

#include "linear/gpu/kernels/linear_args.h"
#include "linear/gpu/kernels/matrix_geometry.h"
#include "linear/gpu/kernels/persistent_geometry.h"

#define PORTABLE(type) _Static_assert(sizeof(type) <= 32 << 10, #type " is too large")
PORTABLE(um_quantize_shared);
PORTABLE(um_sum_shared);
PORTABLE(um_nest_shared);
PORTABLE(um_rows_shared);
PORTABLE(um_tiled_shared);

static void check_target(int target) {
    for (int tokens = 8; tokens <= UM_MATRIX_MAX_TOKENS; tokens *= 2) {
        const int bytes = um_matrix_shared_bytes(um_matrix_geometry_of(target, tokens));
        CHECK_THAT(bytes <= UM_TARGET_SHARED_BYTES(target), "target %d, %d tokens: %d bytes",
                   target, tokens, bytes);
    }
    for (int form = 0; form < UM_FORMS; form++) {
        const int bytes = um_persistent_shared_bytes(um_persistent_geometry_of(target, form));
        CHECK_THAT(bytes <= 64 << 10, "target %d, form %d: %d bytes", target, form, bytes);
    }
}

int main(void) {
    for (int target = UM_TARGET_SM70; target <= UM_TARGET_XMX16; target++)
        if (UM_TARGET_HAS_TILE(target))
            check_target(target);
    CHECK(um_persistent_shared_bytes(um_scaled_geometry()) <= 64 << 10);
    return report_checks();
}
