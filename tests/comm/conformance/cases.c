/* Which calls are made. What a list does not set is drawn at random, alike on every rank. */
#include "scenarios.h"

/* Integers first. */
static const int32_t dtypes[] = {UM_I8,  UM_U8,  UM_I16,  UM_U16, UM_I32, UM_U32, UM_I64,
                                 UM_U64, UM_F16, UM_BF16, UM_F32, UM_F64, UM_C64, UM_C128};
enum { INTEGER_DTYPES = 8, MANY_BYTES = 128 << 10 };

static int64_t draw(test_rank *self, int64_t limit) { return random_below(&self->random, limit); }

static test_call any_call(test_rank *self, call_kind kind, int32_t dtype, int64_t bytes) {
    test_call call = {.kind = kind, .dtype = dtype, .count = bytes / um_dtype_bytes(dtype)};
    call.root = (int32_t)draw(self, self->ranks);
    call.in_place = kind == BROADCAST || (kind < RING && draw(self, 2));
    call.is_shifted = !draw(self, 3);
    call.omits_unused = draw(self, 2);
    if (reduces(kind))
        call.reduction = draw(self, 2) ? UM_SUM : (int32_t)(UM_PROD + draw(self, 4));
    if (is_complex(dtype) && (call.reduction == UM_MAX || call.reduction == UM_MIN))
        call.reduction = UM_AVG;
    return call;
}

static int64_t largest_block(const test_rank *self, call_kind kind) {
    return self->options->largest_bytes / (has_stack(kind) ? self->ranks : 1);
}

/* At a size that engines send in one shot, and at one of whole chunks and a ragged one. */
void try_reductions(test_rank *self, int one_in) {
    static const int64_t sizes[] = {1111, 37777};
    const int turns = self->options->is_full ? 3 : 1;
    batch calls = {0};
    for (int i = 0; i < UM_COUNT(dtypes); i++)
        for (int32_t reduction = UM_SUM; reduction <= UM_AVG; reduction++)
            for (int j = 0; j < turns * UM_COUNT(sizes); j++) {
                const call_kind kind = (call_kind)(REDUCE + (i + reduction + j) % 3);
                test_call call = any_call(self, kind, dtypes[i],
                                          um_min(sizes[j % 2], largest_block(self, kind)));
                call.reduction = reduction;
                if (!(is_complex(dtypes[i]) && (reduction == UM_MAX || reduction == UM_MIN)) &&
                    !draw(self, one_in))
                    batch_add(self, &calls, call);
            }
    batch_run(self, &calls);
}

/* Engines change their method at powers of two. */
void try_sizes(test_rank *self, int one_in) {
    batch calls = {0};
    for (call_kind kind = BROADCAST; kind < BARRIER; kind++) {
        batch_add(self, &calls, any_call(self, kind, dtypes[draw(self, UM_COUNT(dtypes))], 0));
        for (int64_t bytes = 2; bytes < largest_block(self, kind) / 2; bytes *= 2)
            for (int step = -1; step <= 1; step++) {
                const int32_t dtype = dtypes[draw(self, UM_COUNT(dtypes))];
                test_call call = any_call(self, kind, dtype, bytes);
                call.count = um_max(call.count + step, 1);
                if (!draw(self, one_in * (1 + bytes / MANY_BYTES)))
                    batch_add(self, &calls, call);
            }
    }
    batch_run(self, &calls);
}

void try_largest(test_rank *self, int one_in) {
    batch calls = {0};
    const int64_t first = draw(self, one_in);
    for (int64_t kind = first; kind < BARRIER; kind += one_in) {
        const int64_t most = largest_block(self, (call_kind)kind),
                      bytes = most - 16 * draw(self, most / 256 + 1);
        batch_add(self, &calls, any_call(self, (call_kind)kind, UM_F32, bytes));
    }
    batch_run(self, &calls);
}

static int64_t any_place(test_rank *self, int64_t room, int64_t earlier) {
    const int64_t anywhere = 16 * draw(self, (CHAIN_BYTES - room) / 16);
    return draw(self, 2) && earlier + room <= CHAIN_BYTES ? earlier : anywhere;
}

/* A call often reads what the last one wrote, and overwrites what it read. */
void make_chain(test_rank *self, batch *chain, int count, bool has_barriers) {
    test_call last = {0};
    *chain = (batch){.count = count, .bytes = CHAIN_BYTES, .is_chained = true};
    for (int i = 0; i < count; i++) {
        const call_kind kind = (call_kind)draw(self, BARRIER + has_barriers);
        const int64_t most = um_min((int64_t)64 << 4 * draw(self, 4),
                                    CHAIN_BYTES / 8 / (has_stack(kind) ? self->ranks : 1) + 8192);
        const int32_t dtype = dtypes[draw(self, reduces(kind) ? INTEGER_DTYPES : UM_COUNT(dtypes))];
        test_call call = any_call(self, kind, dtype, draw(self, most));
        call.reduction = reduces(kind) ? UM_SUM : 0;
        const int64_t in = in_room(&call, self->ranks), out = out_room(&call, self->ranks);
        call.in_at = any_place(self, in, last.in_place ? last.in_at : last.out_at);
        do
            call.out_at = any_place(self, out, last.in_at);
        while (call.out_at < call.in_at + in && call.in_at < call.out_at + out);
        chain->calls[i] = last = call;
    }
}

void try_chains(test_rank *self, int count) {
    batch chain;
    for (; count > 0; count -= BATCH_CALLS) {
        make_chain(self, &chain, (int)um_min(count, BATCH_CALLS), true);
        batch_run(self, &chain);
    }
}
