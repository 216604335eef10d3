/* What RCCL needs of the HIP back end. */
#include "device/guests.h"

#include "device/hip/state.h"

static um_status visit(const um_context *context, um_status (*task)(void *), void *argument) {
    int callers;
    if (um_hip.lacks_for_guests)
        return um_fail(UM_UNAVAILABLE, "the HIP runtime lacks %s", um_hip.lacks_for_guests);
    UM_TRY(um_hip_enter(context, &callers));
    return um_hip_leave(context, callers, task(argument));
}

static void ignore_captures(void) {
    if (um_hip.hipThreadExchangeStreamCaptureMode)
        um_hip.hipThreadExchangeStreamCaptureMode(&(hipStreamCaptureMode){UM_HIP_RELAXED_CAPTURE});
}

static um_status is_capturing(void *stream, bool *answer) {
    hipStreamCaptureStatus status = 0;
    UM_TRY(um_hip_check(um_hip.hipStreamIsCapturing(stream, &status), "query the stream"));
    *answer = status;
    return UM_OK;
}

static um_status make_event(void **event) {
    return um_hip_check(um_hip.hipEventCreateWithFlags((hipEvent_t *)event, UM_HIP_UNTIMED_EVENT),
                        "make an event");
}

static void free_event(void *event) { um_hip.hipEventDestroy(event); }

static um_status record_event(void *event, void *stream) {
    return um_hip_check(um_hip.hipEventRecord(event, stream), "record an event");
}

/* HIP will not answer for an event whose stream has since begun a capture. */
static um_status query_event(void *event, bool *has_passed) {
    const hipError_t result = um_hip.hipEventQuery(event);
    *has_passed = !result;
    return result == UM_HIP_NOT_READY || result == UM_HIP_CAPTURED_EVENT
               ? UM_OK
               : um_hip_check(result, "finish the stream's work");
}

const um_guest_ops um_hip_guests = {
    .library_name = "RCCL",
    .library_stem = "librccl",
    .library_files = {"librccl.so.1", "/opt/rocm/lib/librccl.so.1"},
    .visit = visit,
    .ignore_captures = ignore_captures,
    .is_capturing = is_capturing,
    .make_event = make_event,
    .free_event = free_event,
    .record_event = record_event,
    .query_event = query_event,
};
