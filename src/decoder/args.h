/* The sizes of a decoder's step, and where its heads go. Host code and kernels both include this
 * file, after the header that gives them UM_INLINE and the integer types. */
#ifndef UM_DECODER_ARGS_H
#define UM_DECODER_ARGS_H

#include "linear/gating.h"

#define UM_DECODER_THREADS 256

typedef struct {
    int64_t rows, width;                            /* of the result; when rotating, of the heads */
    int64_t tokens, query_heads, key_heads, length; /* when rotating */
    um_gating gating;
    float epsilon;
    int32_t dtype;
    int32_t run, unused; /* values that a GPU's thread moves at a time: 1 or 8 */
} um_decoder_args;

enum { UM_HEAD_QUERY, UM_HEAD_KEY, UM_HEAD_VALUE };

typedef struct {
    int32_t kind;
    int64_t token;
    int64_t row; /* in its own array; for a key or a value, at position 0 */
} um_head;

UM_INLINE um_head um_head_of_row(const um_decoder_args *args, int64_t row) {
    const int64_t count = args->query_heads + 2 * args->key_heads, index = row % count;
    const int64_t sequence = row / count / args->tokens, cached = index - args->query_heads;
    um_head head;
    head.token = row / count % args->tokens;
    head.kind = cached < 0 ? UM_HEAD_QUERY : cached < args->key_heads ? UM_HEAD_KEY : UM_HEAD_VALUE;
    if (head.kind == UM_HEAD_QUERY)
        head.row = (sequence * args->query_heads + index) * args->tokens + head.token;
    else
        head.row =
            ((sequence - (head.kind == UM_HEAD_VALUE)) * args->key_heads + cached) * args->length;
    return head;
}

UM_INLINE bool um_cache_holds(const um_decoder_args *args, int64_t position) {
    return position >= 0 && position < args->length;
}

#endif
