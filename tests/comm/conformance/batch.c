#include "batch.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { CANARY_BYTES = 64 };

static int64_t padded(int64_t bytes) { return um_round_up(bytes, CANARY_BYTES) + CANARY_BYTES; }

void batch_add(test_rank *self, batch *calls, test_call call) {
    const int64_t in = padded(in_room(&call, self->ranks)),
                  out = padded(out_room(&call, self->ranks));
    if (calls->count == BATCH_CALLS || calls->bytes + in + out > pool_bytes(self->options))
        batch_run(self, calls);
    call.in_at = um_max(calls->bytes, CANARY_BYTES);
    call.out_at = call.in_at + in;
    calls->bytes = call.out_at + out;
    calls->calls[calls->count++] = call;
}

static void fill_models(test_rank *self, const batch *calls) {
    for (int32_t rank = 0; rank < self->ranks; rank++) {
        const uint64_t seed = next_random(&self->random);
        if (calls->is_chained || rank == self->rank)
            fill_bytes(self->models[rank], calls->bytes, seed);
        for (int i = 0; !calls->is_chained && i < calls->count; i++) {
            const test_call *call = &calls->calls[i];
            const span in = in_span(call, self->ranks, rank);
            char *values = self->models[rank] + in.at;
            if (reduces(call->kind))
                fill_values(arithmetic_of(self, call), values,
                            in.bytes / um_dtype_bytes(call->dtype), next_random(&self->random));
            else
                fill_bytes(values, in.bytes, next_random(&self->random));
        }
    }
}

static void write_pool(const test_rank *self, const void *from, int64_t bytes) {
    require_ok(self, um_memory_write(self->device, self->pool, 0, from, bytes, self->stream),
               "writing the pool");
}

/* Waits for the calls so far. */
static void read_pool(const test_rank *self, void *to, int64_t bytes) {
    require_ok(self, um_comm_wait(self->comm, self->stream), "um_comm_wait");
    host_barrier(self);
    require_ok(self, um_memory_read(self->device, self->pool, 0, to, bytes, self->stream),
               "reading the pool");
}

void batch_prepare(test_rank *self, const batch *calls) {
    fill_models(self, calls);
    write_pool(self, self->models[self->rank], calls->bytes);
    for (int i = 0; i < calls->count; i++)
        model_call(self, &calls->calls[i], calls->is_chained ? 0 : self->rank,
                   calls->is_chained ? self->ranks : self->rank + 1);
    host_barrier(self);
}

void batch_issue(test_rank *self, const batch *calls) {
    uint64_t own = self->random ^ (uint64_t)self->rank << 32;
    for (int i = 0; i < calls->count; i++) {
        if (calls->is_chained && !random_below(&own, 2 * (int64_t)self->ranks))
            usleep((unsigned)random_below(&own, 400));
        const um_status status = make_call(self, &calls->calls[i]);
        if (status != UM_OK)
            require_ok(self, status, describe_call(&calls->calls[i]).text);
    }
}

static void report_difference(test_rank *self, const batch *calls, int64_t from, int64_t end) {
    const char *wanted = self->models[self->rank];
    int64_t at = from, wrong = 0;
    if (!memcmp(self->found + from, wanted + from, (size_t)(end - from)))
        return;
    while (self->found[at] == wanted[at])
        at++;
    for (int64_t i = at; i < end; i++)
        wrong += self->found[i] != wanted[i];
    int last = -1;
    span out = {0, 0};
    for (int i = 0; i < calls->count; i++) {
        const span own = out_span(&calls->calls[i], self->ranks, self->rank);
        if (at >= own.at && at < own.at + own.bytes)
            last = i, out = own;
    }
    if (last >= 0)
        fail(self,
             "%s: %" PRId64 " bytes are wrong; byte %" PRId64 " of the result is %02x, not %02x",
             describe_call(&calls->calls[last]).text, wrong, at - out.at, (uint8_t)self->found[at],
             (uint8_t)wanted[at]);
    for (int i = 0; last < 0 && i < calls->count; i++)
        if (calls->is_chained ? i == 0 : calls->calls[i].in_at - CANARY_BYTES == from)
            fail(self, "%s: %" PRId64 " bytes changed, from %" PRId64 ", which is in no result",
                 calls->is_chained ? "a chain" : describe_call(&calls->calls[i]).text, wrong,
                 at - from);
}

static uint64_t digest_of(const char *bytes, int64_t count, uint64_t digest) {
    for (int64_t at = 0; at < count; at += 8) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, (size_t)um_min(count - at, 8));
        digest = (digest ^ digest >> 32 ^ word) * 0x9e3779b97f4a7c15u;
    }
    return digest;
}

/* Through the communicator, since launched ranks have no other way. */
static void compare_ranks(test_rank *self, uint64_t digest) {
    const test_call gather = {.kind = ALL_GATHER, .dtype = UM_U8, .count = 16, .out_at = 16};
    uint64_t words[1 + MOST_RANKS][2] = {{digest, (uint64_t)self->failures}};
    write_pool(self, words, sizeof words);
    host_barrier(self);
    require_ok(self, make_call(self, &gather), "comparing the ranks");
    read_pool(self, words, sizeof words);
    for (int32_t rank = 0; rank < self->ranks && !self->failures; rank++)
        if (words[1 + rank][1])
            fail(self, "rank %d failed", rank);
        else if (words[1 + rank][0] != digest)
            fail(self, "rank %d has other bits from an all_reduce", rank);
}

void batch_check(test_rank *self, const batch *calls) {
    uint64_t digest = 1;
    read_pool(self, self->found, calls->bytes);
    for (int i = 0; !calls->is_chained && i < calls->count; i++) {
        const test_call *call = &calls->calls[i];
        const span out = out_span(call, self->ranks, self->rank);
        if (reduces(call->kind) && has_result(call, self->rank))
            accept_values(arithmetic_of(self, call), self->found + out.at,
                          self->models[self->rank] + out.at, call->count);
        if (call->kind == ALL_REDUCE)
            digest = digest_of(self->found + out.at, out.bytes, digest);
        report_difference(self, calls, call->in_at - CANARY_BYTES,
                          i + 1 < calls->count ? call[1].in_at - CANARY_BYTES : calls->bytes);
    }
    if (calls->is_chained)
        report_difference(self, calls, 0, calls->bytes);
    compare_ranks(self, digest);
    self->calls += calls->count;
}

void batch_run(test_rank *self, batch *calls) {
    if (!calls->count)
        return;
    batch_prepare(self, calls);
    batch_issue(self, calls);
    batch_check(self, calls);
    calls->count = 0;
    calls->bytes = 0;
}
