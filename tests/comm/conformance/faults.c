/* Faults that a GPU's kernels must find. After each, a new communicator works. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "scenarios.h"

enum { SHORT_TIMEOUT_SECONDS = 2, FEW = 100, MANY = 9000 };

static test_call sum_of(int64_t count) {
    return (test_call){
        .kind = ALL_REDUCE, .dtype = UM_F32, .reduction = UM_SUM, .count = count, .in_place = true};
}

static um_status finish_call(test_rank *self, const test_call *call) {
    const um_status status = make_call(self, call);
    self->calls++;
    return status == UM_OK ? um_comm_wait(self->comm, self->stream) : status;
}

/* The fault lasts, so the second call meets it too. */
static void expect_fault(test_rank *self, const test_call *call, const char *cause) {
    for (int turn = 0; turn < 2; turn++) {
        const um_status status = finish_call(self, call);
        if (status != UM_COMM_FAULT || !strstr(um_last_error(), cause))
            fail(self, "%s gave status %d and \"%s\", not a fault with \"%s\"",
                 describe_call(call).text, status, status ? um_last_error() : "", cause);
    }
    um_comm_wait(self->comm, self->stream);
}

static void expect_last_rank_named(test_rank *self, const test_call *call) {
    char name[32];
    snprintf(name, sizeof name, "rank %d", self->ranks - 1);
    expect_fault(self, call, name);
}

static void start_again(test_rank *self) {
    leave(self);
    join(self, -1, self->options->timeout_seconds);
    try_chains(self, 4);
}

void try_disagreements(test_rank *self) {
    const test_call root = {.kind = BROADCAST, .dtype = UM_F32, .count = MANY, .in_place = true},
                    ring = {.kind = RING, .dtype = UM_F32, .root = 1, .count = FEW, .out_at = 4096};
    struct {
        test_call usual, last;
        const char *cause;
    } cases[] = {{sum_of(FEW), sum_of(FEW + 1), "of 101 f32"},
                 {sum_of(FEW), sum_of(MANY), "of 9000 f32"},
                 {root, root, "broadcast"},
                 {ring, ring, "i32"}};
    cases[2].last.root = 1;
    cases[3].last.dtype = UM_I32;
    for (int i = 0; i < UM_COUNT(cases); i++) {
        const test_call *call = self->rank == self->ranks - 1 ? &cases[i].last : &cases[i].usual;
        /* In a ring, only the two that receive the wrong dtype find out at once. */
        if (call->kind == RING && self->rank && self->rank < self->ranks - 1)
            finish_call(self, call);
        else
            expect_fault(self, call, cases[i].cause);
        start_again(self);
    }
}

void try_absence(test_rank *self) {
    const test_call call = sum_of(MANY);
    leave(self);
    join(self, -1, SHORT_TIMEOUT_SECONDS);
    if (self->rank < self->ranks - 1)
        expect_last_rank_named(self, &call);
    start_again(self);
}

/* Before the others call, and then while they wait. */
void try_leaving(test_rank *self) {
    const test_call call = sum_of(FEW);
    /* Freeing waits for the device, and so for the kernels of ranks that share its context. */
    const bool shares_context = self->options->start == AS_THREADS && !self->options->simulator &&
                                self->options->device.index >= 0;
    for (int is_late = 0; is_late < (shares_context ? 1 : 2); is_late++) {
        if (self->rank == self->ranks - 1) {
            usleep(is_late ? 50000 : 0);
            um_comm_free(self->comm);
            self->comm = NULL;
        }
        if (!is_late)
            host_barrier(self);
        if (self->comm) {
            expect_last_rank_named(self, &call);
            expect_fault(self, &call, "left");
        }
        start_again(self);
    }
}
