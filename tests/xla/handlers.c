/* The CPU's handlers: their greeting, their refusals, and many threads from the very first call. */
#include <pthread.h>
#include <string.h>

#include "../check.h"
#include "stand_in_xla.h"

enum { THREADS = 16, ROUNDS = 6, CAST = 2 };

static pthread_barrier_t start;

static void *register_and_call(void *argument) {
    xla_execution execution = {0};
    pthread_barrier_wait(&start);
    for (int round = 0; round < ROUNDS; round++) {
        const uint32_t flags = round % 2;
        for (int32_t i = 0; um_xla_target_name(i); i++)
            if (xla_greet(um_xla_handler_for(i % 3, flags), 3).traits != flags)
                return "a handler has the wrong traits";
        if (xla_run_layer(&execution, flags, (uintptr_t)argument * ROUNDS + round))
            return "a program failed";
        /* Each thread must get its own message. */
        char wanted[32];
        const int64_t unknown[] = {1000 + (int64_t)(uintptr_t)argument, 1, 1};
        const um_tensor out = um_tensor_dense(wanted, execution.device, UM_U8, 0, NULL);
        snprintf(wanted, sizeof wanted, "target %d is", (int)unknown[0]);
        if (!xla_call(&execution, um_xla_handler_for(UM_CPU, 0), unknown, 3, &out, 0, 1) ||
            !strstr(execution.message, wanted))
            return "an error has another's message";
    }
    return NULL;
}

static void check_threads(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, register_and_call, (void *)i);
    for (int i = 0; i < THREADS; i++) {
        void *fault;
        pthread_join(threads[i], &fault);
        CHECK_THAT(!fault, "%s", fault ? (const char *)fault : "");
    }
}

#define REFUSED(settings, count, wanted, cause)                                                    \
    CHECK_THAT(xla_call(&execution, handler, settings, count, tensors, 1, 1) == (wanted) &&        \
                   strstr(execution.message, cause) && codes[0] == 99,                             \
               "code %d: %s", execution.code, execution.message)

static void check_refusals(void) {
    xla_execution execution = {0};
    const um_xla_handler handler = um_xla_handler_for(UM_CPU, 0);
    float values[2] = {1, -6};
    uint8_t codes[2] = {99, 99};
    um_tensor tensors[2] = {um_tensor_dense(values, execution.device, UM_F32, 1, (int64_t[]){2}),
                            um_tensor_dense(codes, execution.device, UM_U8, 1, (int64_t[]){1})};
    int64_t settings[4] = {CAST, 3, 2};
    REFUSED(settings, 3, UM_FFI_INVALID_ARGUMENT, "shape");
    tensors[1].shape[0] = 2;
    REFUSED(NULL, 0, UM_FFI_INVALID_ARGUMENT, "one attribute");
    REFUSED(settings, 2, UM_FFI_INVALID_ARGUMENT, "no target");
    REFUSED(settings, 4, UM_FFI_INVALID_ARGUMENT, "unmoat_cast_v1 takes 3 settings");
    REFUSED(((int64_t[]){CAST, 7, 2}), 3, UM_FFI_INVALID_ARGUMENT, "masks");
    REFUSED(((int64_t[]){-1, 3, 2}), 3, UM_FFI_UNIMPLEMENTED, "upgrade");
    tensors[1].dtype = UM_E2M1;
    REFUSED(settings, 3, UM_FFI_INVALID_ARGUMENT, "dtype 32");
    tensors[1].dtype = UM_U8;
    CHECK(!xla_call(&execution, handler, settings, 3, tensors, 1, 1) && codes[0] == 2 &&
          codes[1] == 15);
}

int main(void) {
    check_threads();
    check_refusals();
    CHECK(!um_xla_handler_for(UM_OPENCL, 0) && !um_xla_handler_for(UM_CPU, 2) &&
          !um_xla_target_name(-1));
    CHECK(xla_greet(um_xla_handler_for(UM_CUDA, 0), 1).api_version.minor_version == 1);
    CHECK(xla_greet(um_xla_handler_for(UM_HIP, 0), 99).api_version.minor_version ==
          UM_FFI_NEWEST_MINOR);
    return report_checks();
}
