/* A checked call, as engines are given it. */
#ifndef UM_COMM_COLLECTIVE_H
#define UM_COMM_COLLECTIVE_H

#include "comm/kinds.h"
#include "device/device.h"
#include "unmoat/comm.h"

/* What ranks must agree on. */
typedef struct {
    uint8_t kind, dtype, reduction, unused; /* a reduction of 0 for none */
    int32_t root;                           /* 0 for none */
    int64_t count;                          /* of elements; in a stack, of one block */
} um_signature;

/* Added to a dtype, it makes a *bare* call, which a CPU's engine compares but which moves nothing,
 * since um_dtype_bytes gives 0. A device's engine so learns whether ranks agree. */
enum { UM_BARE = 0x80 };

/* One direction of UM_KIND_SEND_RECV. Its signature is that kind, its dtype and its count. */
typedef struct {
    int32_t peer; /* -1 for none. It is this rank only if the other direction's is too */
    um_signature signature;
} um_message;

typedef struct {
    um_signature signature;
    um_message sent, received; /* only for UM_KIND_SEND_RECV: `in` and `out` */
    um_buffer in, out;         /* NULL where this rank has none; for a broadcast, the same */
    const um_call *call;       /* never NULL */
} um_collective;

UM_INLINE int64_t um_signature_bytes(um_signature signature) {
    return signature.count * um_dtype_bytes(signature.dtype);
}

UM_INLINE int64_t um_message_bytes(um_message message) {
    return message.peer < 0 ? 0 : um_signature_bytes(message.signature);
}

UM_INLINE bool um_signatures_agree(um_signature a, um_signature b) {
    return a.kind == b.kind && a.dtype == b.dtype && a.reduction == b.reduction &&
           a.root == b.root && a.count == b.count;
}

/* "all_reduce (sum) of 16 f32", for messages. */
typedef struct {
    char text[96];
} um_signature_text;

um_signature_text um_signature_describe(um_signature signature);

#endif
