/* The small steps between the products of a transformer's block, each in one launch. They compute
 * in f32, and round once. core.h has the rules that all calls share. */
#ifndef UNMOAT_DECODER_H
#define UNMOAT_DECODER_H

#include "core.h"

UM_BEGIN_DECLS

/* out = x * weight / sqrt(mean(x^2) + epsilon), for x[..., width] and weight[width]. All tensors
 * are f32, f16 or bf16 alike. A row's sum of squares must be within f32's range.
 *
 * `residual` is NULL or like x, and in-out: x is added to it, and the sum as stored takes x's
 * place. */
UM_API um_status um_rms_norm(const um_tensor *x, const um_tensor *residual, const um_tensor *weight,
                             float epsilon, const um_tensor *out, const um_call *call);
UM_API um_status um_rms_norm_plan(const um_tensor *x, const um_tensor *residual,
                                  const um_tensor *weight, float epsilon, const um_tensor *out,
                                  const um_call *call, um_plan *plan);

/* out[..., width] = silu(gate) * up, where h[..., 2 * width] has all gates and then all ups. */
UM_API um_status um_gated_silu(const um_tensor *h, const um_tensor *out, const um_call *call);
UM_API um_status um_gated_silu_plan(const um_tensor *h, const um_tensor *out, const um_call *call,
                                    um_plan *plan);

/* The keys and values of one attention layer, and the angle of each position. */
typedef struct {
    uint32_t size;
    uint32_t flags;         /* none yet */
    um_tensor keys, values; /* [batch, key heads, length, width], in-out; the width is even */
    um_tensor cos, sin;     /* f32 [length, width / 2] */
} um_rotary_cache;

/* heads[batch, tokens, query heads + 2 * key heads, width] has each token's queries, keys and
 * values, in that order. In queries and keys, element i and element i + width / 2 turn together by
 * the angle of the token's position. Keys and values go into the cache at that position, and
 * queries to queries[batch, query heads, tokens, width].
 *
 * `positions` is i64 [tokens], with no two alike. A token whose position is outside the cache is
 * not stored, and its queries are NaN. */
UM_API um_status um_rotate_heads(const um_tensor *heads, const um_tensor *positions,
                                 const um_rotary_cache *cache, const um_tensor *queries,
                                 const um_call *call);
UM_API um_status um_rotate_heads_plan(const um_tensor *heads, const um_tensor *positions,
                                      const um_rotary_cache *cache, const um_tensor *queries,
                                      const um_call *call, um_plan *plan);

/* The kernels that `device` can run, best first; NULL past the last. Each serves all three. */
UM_API const char *um_decoder_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
