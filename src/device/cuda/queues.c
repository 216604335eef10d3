/* Keeps ranks that share a GPU on hardware queues of their own.
 *
 * The driver chooses a stream's queue as it launches on it, and may give the same one to two idle
 * streams on which threads launch at once. Their kernels then run in turn, and never meet. */
#include <pthread.h>

#include "device/cuda/state.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* A query spoils this stream's capture, and another's unless the mode is relaxed. */
static bool is_idle(void *stream) {
    CUstreamCaptureStatus capture = 0;
    if (um_cuda.cuStreamIsCapturing(stream, &capture) || capture)
        return false;
    const unsigned mode = um_cuda_loader.exchange_capture_mode(UM_CU_STREAM_CAPTURE_MODE_RELAXED);
    const CUresult result = um_cuda.cuStreamQuery(stream);
    um_cuda_loader.exchange_capture_mode(mode);
    return !result;
}

/* A launch on a busy stream may block until another rank has launched, so it takes no turn. */
bool um_cuda_take_turn(void *stream) { return is_idle(stream) && !pthread_mutex_lock(&turn); }

void um_cuda_end_turn(void) { pthread_mutex_unlock(&turn); }
