/* What the files of the CUDA back end share. */
#ifndef UM_DEVICE_CUDA_STATE_H
#define UM_DEVICE_CUDA_STATE_H

#include "device/cuda/driver.h"
#include "device/modules.h"

typedef struct {
    CUcontext primary; /* the one that the CUDA runtime, and so every framework, uses */
    um_modules modules;
    _Atomic(void *) blas;
} um_cuda_state;

UM_INLINE um_cuda_address um_cuda_address_of(um_buffer buffer) {
    return buffer.base ? (uintptr_t)buffer.base + (um_cuda_address)buffer.offset_bytes : 0;
}

extern const um_loader um_cuda_loader;
extern const um_peer_ops um_cuda_peers;
extern const um_guest_ops um_cuda_guests;

/* Makes the device's primary context current, until um_cuda_leave. */
um_status um_cuda_enter(const um_context *context);
um_status um_cuda_leave(um_status status);

/* Sets the context's target, features and info.code from the best embedded code for a device of
 * compute capability `capability` (90 for 9.0), or from UNMOAT_CUDA_CODE. */
um_status um_cuda_choose_code(um_context *context, int capability);

/* Round a launch that has `shares_device`, in the device's context. Only a turn taken is ended. */
bool um_cuda_take_turn(void *stream);
void um_cuda_end_turn(void);

bool um_cuda_blas_found(void);
/* These need the device's primary context to be current. */
um_status um_cuda_blas_prepare(const um_context *context);
um_status um_cuda_blas_multiply(const um_context *context, const um_product *product, void *stream);

#endif
