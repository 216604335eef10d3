/* What NCCL needs of the CUDA back end. */
#include "device/guests.h"

#include "device/cuda/state.h"

static um_status visit(const um_context *context, um_status (*task)(void *), void *argument) {
    if (um_cuda.lacks_for_guests)
        return um_fail(UM_UNAVAILABLE, "the CUDA driver lacks %s", um_cuda.lacks_for_guests);
    UM_TRY(um_cuda_enter(context));
    return um_cuda_leave(task(argument));
}

static void ignore_captures(void) {
    um_cuda.cuThreadExchangeStreamCaptureMode(
        &(CUstreamCaptureMode){UM_CU_STREAM_CAPTURE_MODE_RELAXED});
}

static um_status is_capturing(void *stream, bool *answer) {
    CUstreamCaptureStatus status = 0;
    UM_TRY(um_cuda_check(um_cuda.cuStreamIsCapturing(stream, &status), "query the stream"));
    *answer = status;
    return UM_OK;
}

static um_status make_event(void **event) {
    return um_cuda_check(um_cuda.cuEventCreate((CUevent *)event, UM_CU_EVENT_DISABLE_TIMING),
                         "make an event");
}

static void free_event(void *event) { um_cuda.cuEventDestroy_v2(event); }

static um_status record_event(void *event, void *stream) {
    return um_cuda_check(um_cuda.cuEventRecord(event, stream), "record an event");
}

static um_status query_event(void *event, bool *has_passed) {
    const CUresult result = um_cuda.cuEventQuery(event);
    *has_passed = !result;
    return result == UM_CUDA_ERROR_NOT_READY ? UM_OK
                                             : um_cuda_check(result, "finish the stream's work");
}

const um_guest_ops um_cuda_guests = {
    .library_name = "NCCL",
    .library_stem = "libnccl",
    .library_files = {"libnccl.so.2"},
    .visit = visit,
    .ignore_captures = ignore_captures,
    .is_capturing = is_capturing,
    .make_event = make_event,
    .free_event = free_event,
    .record_event = record_event,
    .query_event = query_event,
};
