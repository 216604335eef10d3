/* Bad input gets the right status and a message that names the cause, and nothing is written.
 * Each check spoils one thing in a set of valid arguments, which the including file keeps. */
#ifndef UM_TESTS_REFUSAL_H
#define UM_TESTS_REFUSAL_H

#include <string.h>

#include "check.h"
#include "unmoat/unmoat.h"

/* An operation is a bit below this one, which says that the fault is in memory, at which a plan
 * does not look. */
enum { PLAN_ACCEPTS = 1 << 16 };
enum { FILLER = 0x3c };

static const um_device cpu = {UM_CPU, 0};

/* Makes the arguments valid again, and fills their memory with FILLER. */
static void reset(void);
static bool untouched(void);
/* Plans if `plan` is given, and runs otherwise. */
static um_status invoke(int operation, um_plan *plan);

static bool is_filler(const void *start, size_t size) {
    const uint8_t *bytes = start;
    return bytes[0] == FILLER && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* TENSOR(base, dtype, sizes...) is dense and on the CPU. */
#define TENSOR(base, dtype, ...)                                                                   \
    um_tensor_dense(base, cpu, dtype, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),          \
                    (int64_t[]){__VA_ARGS__})

static void check_refusal(int line, um_status found, um_status wanted, const char *cause) {
    bool intact = untouched();
    check_at(line, found == wanted && strstr(um_last_error(), cause) && intact,
             "status %d, \"%s\", memory %s; wanted status %d and \"%s\"", found, um_last_error(),
             intact ? "untouched" : "written", wanted, cause);
    um_device_count(UM_CPU, NULL); /* replaces the message, so that a stale one cannot pass */
}

static void check_operations(int line, int operations, um_status wanted, const char *cause) {
    for (int operation = 1; operation < PLAN_ACCEPTS; operation *= 2) {
        if (!(operations & operation))
            continue;
        check_refusal(line, invoke(operation, NULL), wanted, cause);
        um_plan plan = {.size = sizeof plan};
        um_status planned = invoke(operation, &plan);
        if (operations & PLAN_ACCEPTS) {
            check_at(line, planned == UM_OK && plan.kernel && untouched(), "planning failed");
        } else {
            check_refusal(line, planned, wanted, cause);
            check_at(line, !plan.kernel && !plan.workspace_bytes, "a refused plan was written");
        }
    }
    reset();
}

#define REFUSED(status, wanted, cause) check_refusal(__LINE__, status, wanted, cause)
#define REFUSE(operations, wanted, cause) check_operations(__LINE__, operations, wanted, cause)
#define INVALID(operations, spoil, cause) ((spoil), REFUSE(operations, UM_INVALID, cause))

#endif
