/* A host array laid out in device memory as some view, with a record of every byte around it. */
#ifndef UM_TESTS_PLACEMENT_H
#define UM_TESTS_PLACEMENT_H

#include "array.h"

#define CANARY_BYTES 256

typedef enum {
    VIEW_DENSE,
    VIEW_SHIFTED,    /* by one element, so aligned to no more */
    VIEW_ALIGNED_16, /* the least that a GPU kernel is given without a copy */
    VIEW_TRANSPOSED,
    VIEW_REVERSED, /* negative strides */
    VIEW_GAPPED,   /* every second element */
    VIEW_PADDED,   /* dense rows with room between them */
    VIEW_REPEATED  /* a zero stride, in inputs whose slices are equal */
} view_kind;

const char *view_name(view_kind view);

/* An input is allocated at its exact size, so that sanitizers see a read beyond it. An output lies
 * between canaries. */
typedef enum { ROLE_INPUT, ROLE_OUTPUT, ROLE_IN_OUT } operand_role;

typedef struct {
    um_tensor tensor;
    const host_array *array;
    operand_role role;
    int64_t bytes;
    uint8_t *written; /* what the allocation was last given */
} placement;

/* An absent array gives an absent tensor. */
placement placement_new(um_device device, const host_array *array, operand_role role,
                        view_kind view);
void placement_free(placement *placed);

/* Fills the allocation with `garbage`, then lays in the array unless it is only an output. */
void placement_write(placement *placed, uint8_t garbage);

bool placement_is_unchanged(const placement *placed);
/* Reads the elements into `result`. False if any other byte has changed. */
bool placement_read(const placement *placed, const host_array *result);

/* Gives a call a workspace of `garbage` between canaries, aligned to no more than 16 bytes.
 * The caller frees it. */
um_call workspace_add(um_device device, um_call call, int64_t bytes, uint8_t garbage);
/* Whether its canaries still hold `garbage`. */
bool workspace_is_guarded(um_device device, const um_call *call, uint8_t garbage);

#endif
