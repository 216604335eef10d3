/* Which launches of ranks that share a GPU take turns, on the stand-in driver. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "../in_child.h"
#include "device/device.h"
#include "device/images.h"
#include "stand_in_driver.h"

const um_image um_images[] = {{"ptx70", "memory", "ptx70"}, {0}};

static char first_stream, second_stream;
static sem_t second_has_launched;
static pthread_t second_rank;
static bool may_overlap;

static um_status launch_on(void *stream) {
    const um_context *context;
    const um_launch launch = {
        .module = "memory", .function = "um_scan", .blocks = 1, .shares_device = true};
    UM_TRY(um_context_get((um_device){UM_CUDA, 0}, &context));
    return context->ops->launch(context, &launch, stream);
}

static void *run_second_rank(void *unused) {
    REQUIRE(launch_on(&second_stream) == UM_OK);
    return NULL;
}

/* Holds the first rank inside the driver while the second tries to launch. */
static void during_launch(const void *stream) {
    if (stream == &second_stream) {
        sem_post(&second_has_launched);
        return;
    }
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += may_overlap ? 60 : 1;
    REQUIRE(!pthread_create(&second_rank, NULL, run_second_rank, NULL));
    const bool has_overlapped = !sem_timedwait(&second_has_launched, &end);
    REQUIRE(has_overlapped ? may_overlap : !may_overlap && errno == ETIMEDOUT);
}

static void launch_two_ranks(void) {
    sem_init(&second_has_launched, 0, 0);
    stand_in.during_launch = during_launch;
    REQUIRE(launch_on(&first_stream) == UM_OK);
    REQUIRE(!pthread_join(second_rank, NULL) && stand_in.launches == 2);
}

static void idle_streams_take_turns(void) { launch_two_ranks(); }

static void a_full_stream_keeps_no_other_waiting(void) {
    stand_in.busy_stream = &first_stream;
    may_overlap = true;
    launch_two_ranks();
}

static void a_failed_launch_ends_its_turn(void) {
    stand_in.launch_result = 1;
    REQUIRE(refused(launch_on(&first_stream), UM_DEVICE_FAULT, "cannot launch"));
    stand_in.launch_result = 0;
    REQUIRE(launch_on(&second_stream) == UM_OK);
}

static void no_capture_is_spoiled(void) {
    stand_in.captured_stream = &first_stream;
    REQUIRE(launch_on(&first_stream) == UM_OK && launch_on(&second_stream) == UM_OK);
    REQUIRE(!stand_in.has_spoiled_capture && !stand_in.capture_mode);
}

static void (*const tests[])(void) = {
    idle_streams_take_turns,
    a_full_stream_keeps_no_other_waiting,
    a_failed_launch_ends_its_turn,
    no_capture_is_spoiled,
};

int main(void) {
    int failed = 0;
    unsetenv("UNMOAT_CUDA_CODE");
    for (int i = 0; i < UM_COUNT(tests); i++)
        failed += !passes_in_child(tests[i]);
    printf("%d passed, %d failed\n", UM_COUNT(tests) - failed, failed);
    return failed != 0;
}
