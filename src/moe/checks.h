/* The checks that this family's operations share. */
#ifndef UM_MOE_CHECKS_H
#define UM_MOE_CHECKS_H

#include "moe/job.h"

/* Checks `experts`, as [..., top_k] if `has_top_k`, and lists it. */
um_status um_routing_add(um_operation *operation, const um_tensor *experts, bool has_top_k,
                         int64_t count, uint32_t access, um_routing *routing);

/* Checks a weight [count, n, k], and lists its tensors. */
um_status um_expert_weights_add(um_operation *operation, const char *name, const um_quantized *q,
                                um_expert_weights *weights);

/* Checks that a float tensor has the first `leading` dimensions of `experts` and then `last`, and,
 * unless `dtype` is 0, that dtype. */
um_status um_check_rows(const char *name, const um_tensor *tensor, const um_tensor *experts,
                        int32_t leading, int64_t last, int32_t dtype);

/* Checks a bias for the weight q, if it is present, and lists it. */
um_status um_expert_bias_add(um_operation *operation, const char *name, const um_tensor *bias,
                             const um_quantized *q, int32_t dtype, um_expert_weights *weights);

#endif
