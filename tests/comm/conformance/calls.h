/* One call: where its tensors lie in each rank's pool, how to make it, and what it should do. */
#ifndef UM_TESTS_COMM_CALLS_H
#define UM_TESTS_COMM_CALLS_H

#include "values.h"

typedef enum {
    BROADCAST,
    SCATTER,
    GATHER,
    ALL_GATHER,
    ALL_TO_ALL,
    REDUCE,
    ALL_REDUCE,
    REDUCE_SCATTER,
    RING,  /* send_recv, to the rank that is `root` further on */
    RELAY, /* a ring of send and recv, in which only the root sends first */
    PAIRS, /* send and recv between neighbours */
    BARRIER
} call_kind;

typedef struct {
    call_kind kind;
    int32_t dtype, reduction, root;
    int64_t count; /* of a block. Odd ranks' messages are half as long */
    bool in_place;
    bool is_shifted;   /* by a few elements, differently on each rank */
    bool omits_unused; /* what only the root needs is NULL elsewhere */
    int64_t in_at, out_at;
} test_call;

enum { MOST_SHIFT_BYTES = 3 * 16 };

typedef struct {
    int64_t at, bytes;
} span;

UM_INLINE bool reduces(call_kind kind) { return kind >= REDUCE && kind <= REDUCE_SCATTER; }
UM_INLINE bool has_stack(call_kind kind) {
    return (kind >= SCATTER && kind <= ALL_TO_ALL) || kind == REDUCE_SCATTER;
}

/* The room that a call needs from `in_at` and from `out_at`. */
int64_t in_room(const test_call *call, int32_t ranks);
int64_t out_room(const test_call *call, int32_t ranks);

span in_span(const test_call *call, int32_t ranks, int32_t rank);
span out_span(const test_call *call, int32_t ranks, int32_t rank);
bool has_result(const test_call *call, int32_t rank);

arithmetic arithmetic_of(const test_rank *self, const test_call *call);

um_status make_call(const test_rank *self, const test_call *call);
/* Does to the models of ranks [first, end) what the call should do to their pools. */
void model_call(const test_rank *self, const test_call *call, int32_t first, int32_t end);

typedef struct {
    char text[160];
} call_text;

call_text describe_call(const test_call *call);

#endif
