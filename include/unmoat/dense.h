/* Statistics of dense matrices. core.h has the rules that all calls share. */
#ifndef UNMOAT_DENSE_H
#define UNMOAT_DENSE_H

#include "core.h"

UM_BEGIN_DECLS

/* Divide by the deviations, and clip each part to [-1, 1]. A constant variable gives NaNs. */
enum { UM_CORRELATE = 1 };

/* Observations of variables, all of one dtype: f32, f64, c64 or c128. */
typedef struct {
    uint32_t size;
    uint32_t flags;
    um_tensor x; /* [variables, observations] */
    um_tensor y; /* [more variables, observations], or absent */
    /* [observations], f32 or f64 as the values' parts are; either may be absent. As in NumPy, they
     * are whole counts and relative weights, and neither is negative. */
    um_tensor fweights, aweights;
    double ddof;
} um_sample;

/* out[i, j] is the sum of w (x[i] - mean[i]) conj(x[j] - mean[j]), over sum(w) - ddof sum(w
 * aweights) / sum(w), where w = fweights aweights. A divisor below zero counts as zero. The means
 * are subtracted first, and are kept in twice the precision of the values.
 *
 * `bad_weights` is NULL or one i32, in-out: it is set to 1 if a weight breaks its rule, and
 * otherwise left as it was. The workspace is about the size of the values, or on the CPU of their
 * copy in f64. */
UM_API um_status um_covariance(const um_sample *sample, const um_tensor *out,
                               const um_tensor *bad_weights, const um_call *call);
UM_API um_status um_covariance_plan(const um_sample *sample, const um_tensor *out,
                                    const um_tensor *bad_weights, const um_call *call,
                                    um_plan *plan);

/* The kernels that `device` can run, best first; NULL past the last. */
UM_API const char *um_covariance_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
