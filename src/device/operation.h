/* The steps that every operation shares: find the device, choose a kernel, lay out the workspace,
 * make views dense, run. A family checks its own shapes and lists its operands. */
#ifndef UM_DEVICE_OPERATION_H
#define UM_DEVICE_OPERATION_H

#include "device/device.h"

/* The first member of each family's job. */
typedef struct {
    const um_context *context;
    const um_call *call; /* never NULL */
    um_buffer workspace; /* the kernel's own: aligned to 64 bytes on the CPU, 16 on a GPU */
    const void *variant; /* of the row that is asked or run */
} um_job;

/* A row of a kernel table. Tables list the best first and end with a zeroed row.
 *
 * fits, suits and workspace see sizes and dtypes, but no buffers, so that the choice and
 * therefore the bits never depend on where a tensor lies. run sees dense buffers, on a GPU
 * aligned to 16 bytes, and is not called when no output has elements. */
typedef struct {
    const char *name;
    uint32_t needs;                          /* of core/features.h */
    bool (*fits)(const um_job *job);         /* can give the answer; NULL for always */
    bool (*suits)(const um_job *job);        /* is worth choosing unasked; NULL for always */
    int64_t (*workspace)(const um_job *job); /* in bytes; NULL for none */
    um_status (*run)(const um_job *job);
    const void *variant; /* tells apart rows that share their functions */
} um_kernel;

/* The `suits` of a kernel that is off by default. */
static inline bool um_only_when_named(const um_job *job) { return false; }

typedef struct {
    const um_kernel *cpu, *gpu;
} um_kernel_tables;

enum {
    UM_READ = 1,
    UM_WRITE = 2,
    UM_NARROW = 4 /* kernels take it an element at a time, so any alignment will do */
};

typedef struct {
    const char *name;
    const um_tensor *tensor;
    uint32_t access;
    um_buffer *buffer; /* the member of the job that receives its place */
} um_operand;

#define UM_MAX_OPERANDS 20

typedef struct {
    const um_kernel_tables *tables;
    um_job *job;
    bool always_runs; /* its result goes to the host, so it needs no output */
    int32_t operand_count;
    um_operand operands[UM_MAX_OPERANDS];
} um_operation;

/* Checks a caller's options, after putting the defaults in the place of NULL. */
um_status um_call_resolve(const um_call **given);

/* Lists a checked tensor. An absent one is passed over, and its buffer stays NULL. */
void um_operation_add(um_operation *operation, const char *name, const um_tensor *tensor,
                      uint32_t access, um_buffer *buffer);

/* For operations that compute in their operands' dtype. */
um_status um_operation_check_doubles(const um_operation *operation);

um_status um_operation_plan(um_operation *operation, const um_call *call, um_plan *plan);
um_status um_operation_run(um_operation *operation, const um_call *call);

const char *um_kernel_name(const um_kernel_tables *tables, um_device device, int32_t index);

/* A launch of no blocks does nothing. */
UM_INLINE um_status um_job_launch(const um_job *job, const um_launch *launch) {
    if (!launch->blocks)
        return UM_OK;
    return job->context->ops->launch(job->context, launch, job->call->stream);
}

#endif
