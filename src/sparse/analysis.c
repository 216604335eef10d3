#include "sparse/analysis.h"

#include <inttypes.h>
#include <string.h>

enum { NOTE_SUBJECT, NOTE_BYTES, NOTE_ENTRIES, NOTE_FACTS = 4, LEAST_BYTES = 64 };

_Static_assert(NOTE_FACTS + UM_ANALYSIS_FACTS == UM_COUNT(((um_sparse_analysis *)0)->notes),
               "the facts fill the notes");

static uint64_t mixed(uint64_t hash, int64_t value) {
    hash = (hash ^ (uint64_t)value) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

/* Never 0, which an analysis holds until it is made. */
static int64_t fingerprint(const um_analysis_subject *subject, um_device device) {
    uint64_t hash = mixed(mixed(1, device.backend), device.index);
    for (const char *letter = subject->operation; *letter; letter++)
        hash = mixed(hash, *letter);
    for (int i = 0; i < UM_COUNT(subject->options); i++)
        hash = mixed(hash, subject->options[i]);
    for (int i = 0; i < UM_COUNT(subject->matrices); i++) {
        const um_matrix *m = subject->matrices[i];
        if (!m)
            continue;
        const int64_t traits[] = {m->format,      m->flags & ~UM_SPARSE_CONJUGATED,
                                  m->index_dtype, m->dtype,
                                  m->rows,        m->columns,
                                  m->entries};
        for (int j = 0; j < UM_COUNT(traits); j++)
            hash = mixed(hash, traits[j]);
    }
    return (int64_t)(hash | 1);
}

static um_device device_of(const um_operation *operation) {
    return operation->operands[0].tensor->device;
}

static um_status check_header(const um_sparse_analysis *given) {
    UM_TRY(um_check_struct("analysis", given, sizeof *given));
    if (given->flags)
        return um_fail(UM_INVALID, "analysis.flags=%#x has unknown bits", given->flags);
    return UM_OK;
}

static um_status list_memory(um_operation *operation, const um_sparse_analysis *given,
                             int64_t bytes, uint32_t access, um_analysis *held) {
    const um_device device = device_of(operation);
    if (given->memory_bytes < bytes)
        return um_fail(UM_INVALID,
                       "the analysis has %" PRId64 " bytes of memory; it needs %" PRId64,
                       given->memory_bytes, bytes);
    if (um_misalignment(device, (um_buffer){given->memory, given->memory_offset_bytes}, 16))
        return um_fail(UM_INVALID, "the memory of the analysis is not aligned to 16 bytes");
    held->given = true;
    held->tensor = um_tensor_dense(given->memory, device, UM_U8, 1, &bytes);
    held->tensor.offset_bytes = given->memory_offset_bytes;
    um_operation_add(operation, "analysis.memory", &held->tensor, access, &held->memory);
    return UM_OK;
}

um_status um_analysis_make(um_operation *operation, const um_analysis_subject *subject,
                           um_sparse_analysis *given, um_analysis *made, const um_call *call,
                           bool planning, um_plan *plan) {
    um_job *job = operation->job;
    UM_TRY(check_header(given));
    job->call = call;
    UM_TRY(um_call_resolve(&job->call));
    UM_TRY(um_context_get(device_of(operation), &job->context));
    const int64_t bytes = um_max(subject->bytes(job), LEAST_BYTES);
    const um_sparse_analysis fresh = {.memory_bytes = bytes};
    UM_TRY(list_memory(operation, planning ? &fresh : given, bytes, UM_READ | UM_WRITE, made));
    UM_TRY(um_sparse_dispatch(operation, call, planning, plan));
    if (planning) {
        given->memory_bytes = bytes;
        return UM_OK;
    }
    given->entries = given->notes[NOTE_ENTRIES] = made->entries;
    given->notes[NOTE_SUBJECT] = fingerprint(subject, device_of(operation));
    given->notes[NOTE_BYTES] = bytes;
    memcpy(given->notes + NOTE_FACTS, made->facts, sizeof made->facts);
    return UM_OK;
}

um_status um_analysis_use(um_operation *operation, const um_analysis_subject *subject,
                          const um_sparse_analysis *given, um_analysis *used) {
    if (!given)
        return UM_OK;
    UM_TRY(check_header(given));
    if (!given->notes[NOTE_SUBJECT])
        return um_fail(UM_INVALID, "the analysis has not been made; call %s_analyze first",
                       subject->operation);
    if (given->notes[NOTE_SUBJECT] != fingerprint(subject, device_of(operation)))
        return um_fail(UM_INVALID,
                       "the analysis is not that of %s_analyze for this device, these options and "
                       "matrices of this format, shape, size, dtype and flags",
                       subject->operation);
    used->entries = given->notes[NOTE_ENTRIES];
    memcpy(used->facts, given->notes + NOTE_FACTS, sizeof used->facts);
    return list_memory(operation, given, given->notes[NOTE_BYTES], UM_READ, used);
}
