/* The refusals of um_cast and of the swizzles. */
#include "refusal.h"

enum { CAST = 1, SWIZZLE = 2, UNSWIZZLE = 4, SWIZZLES = SWIZZLE | UNSWIZZLE };

static struct {
    float source[3 * 6];
    uint8_t out[3 * 3], scales[2 * 33 * 5], swizzled[2 * 2 * 256];
} memory;

static um_tensor source, out, scales, swizzled;
static int32_t layout;

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    source = TENSOR(memory.source, UM_F32, 3, 6);
    out = TENSOR(memory.out, UM_E2M1_X2, 3, 3);
    scales = TENSOR(memory.scales, UM_U8, 2, 33, 5);
    swizzled = TENSOR(memory.swizzled, UM_U8, 2, 2, 256);
    layout = UM_SCALES_CDNA4;
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    if (operation == CAST)
        return plan ? um_cast_plan(&source, &out, NULL, plan) : um_cast(&source, &out, NULL);
    if (operation == SWIZZLE)
        return plan ? um_swizzle_scales_plan(&scales, layout, &swizzled, NULL, plan)
                    : um_swizzle_scales(&scales, layout, &swizzled, NULL);
    return plan ? um_unswizzle_scales_plan(&swizzled, layout, &scales, NULL, plan)
                : um_unswizzle_scales(&swizzled, layout, &scales, NULL);
}

static void check_cast(void) {
    INVALID(CAST, source.dtype = UM_I32, "source has dtype i32");
    INVALID(CAST, out.dtype = UM_U8, "out has dtype u8");
    INVALID(CAST, out.dtype = UM_F16, "source has dtype f32 and out has dtype f16");
    INVALID(CAST, out.ndim = 0, "out has shape []");
    INVALID(CAST, source.shape[1] = 5, "[3, 5]; for e2m1_x2 it must end in an even number");
    INVALID(CAST, out.shape[1] = 2,
            "out has shape [3, 2]; as e2m1_x2, a source of f32 and shape [3, 6]");
    INVALID(CAST, out.dtype = UM_E2M1, "[3, 6] has shape [3, 6]");
    INVALID(CAST, out = TENSOR(memory.out, UM_E2M1_X2, 9), "out has shape [9]");
    INVALID(CAST | PLAN_ACCEPTS, out.base = memory.source, "out overlaps source");
    REFUSED(um_cast(NULL, &out, NULL), UM_INVALID, "source is a null pointer");
    REFUSED(um_cast(&source, NULL, NULL), UM_INVALID, "out is a null pointer");
}

static void check_swizzles(void) {
    INVALID(SWIZZLES, layout = 2, "=2 is not a um_scale_layout");
    INVALID(SWIZZLES, scales.dtype = UM_E2M1, "scales has dtype e2m1; it must be u8");
    INVALID(SWIZZLES, swizzled.dtype = UM_E2M1, "swizzled has dtype e2m1; it must be u8");
    INVALID(SWIZZLES, scales.ndim = 1, "scales has shape [2]; it must end in rows and columns");
    INVALID(SWIZZLES, scales.shape[1] = 32,
            "swizzled has shape [2, 2, 256]; for scales of shape [2, 32, 5] it must have shape [2, "
            "1, 256]");
    INVALID(SWIZZLES, swizzled.ndim = 2, "swizzled has shape [2, 2];");
    INVALID(SWIZZLES, layout = UM_SCALES_PLAIN, "it must have shape [2, 33, 5]");
    INVALID(SWIZZLES | PLAN_ACCEPTS, scales.base = memory.swizzled, "overlaps");
    REFUSED(um_swizzle_scales(NULL, layout, &swizzled, NULL), UM_INVALID,
            "scales is a null pointer");
    REFUSED(um_unswizzle_scales(NULL, layout, &scales, NULL), UM_INVALID,
            "swizzled is a null pointer");
}

int main(void) {
    for (int operation = CAST; operation <= UNSWIZZLE; operation *= 2) {
        reset();
        memory.swizzled[0] = 0; /* or unswizzling would write only FILLER */
        CHECK(invoke(operation, NULL) == UM_OK);
        memory.swizzled[0] = FILLER;
        CHECK(!untouched());
    }
    reset();
    check_cast();
    check_swizzles();
    return report_checks();
}
