/* What other families use of a generator. */
#ifndef UM_RANDOM_GENERATOR_H
#define UM_RANDOM_GENERATOR_H

#include "device/operation.h"
#include "random/args.h"
#include "unmoat/random.h"

/* Its device_key and device_position, either of which may be NULL. */
typedef struct {
    um_buffer key, position;
} um_stream_buffers;

/* Checks a generator, describes it in `stream`, and lists its tensors as operands. */
um_status um_generator_add(um_operation *operation, const um_generator *generator,
                           um_stream *stream, um_stream_buffers *state);

#endif
