/* Lists of entries on a job's device, and what each kind of device does with them. */
#ifndef UM_SPARSE_STRUCTURE_ENTRIES_H
#define UM_SPARSE_STRUCTURE_ENTRIES_H

#include "sparse/rows.h"

#include "sparse/structure/step_args.h"

/* It is absent if `bytes`, those of an element, is 0. */
typedef struct {
    um_buffer at;
    int32_t bytes;
} um_field;

/* A matrix's arrays. It has pointers, or a line for each entry, or both. */
typedef struct {
    int64_t count, line_count, index_count;
    uint32_t flags; /* of um_sparse */
    um_field pointers, lines, indices, values;
} um_entries;

typedef struct {
    um_step_args args; /* um_step_new fills in the counts and widths */
    int32_t dtype;     /* of a typed step */
    um_buffer from[4], to[4], order, places;
} um_step;

/* One pass of a stable sort, by a digit of the indices. If `from` has no values, those of `to`
 * receive positions. With 0 bits the digit is the whole index, and `pointers` may then be present,
 * to receive where each starts. */
typedef struct {
    um_entries from, to;
    int32_t shift, bits;
    um_field pointers;
    um_buffer gate; /* if present, a word that says whether a shortcut failed */
} um_pass;

typedef struct {
    um_status (*step)(const um_job *job, const um_step *step);
    int32_t digit_bits; /* the most */
    bool takes_whole_keys;
    int64_t (*pass_bytes)(const um_job *job, const um_pass *pass);
    um_status (*pass)(const um_job *job, const um_pass *pass, um_buffer scratch);
    /* If present, it tries a pass by whole indices that gives pointers, and opens the gate if that
     * fails. It needs 0 bytes where it is not worth trying. */
    int64_t (*shortcut_bytes)(const um_job *job, const um_pass *pass);
    um_status (*shortcut)(const um_job *job, const um_pass *pass, um_buffer scratch);
    /* If present, it takes the place of the passes by indices. `entries` has lines, grouped. */
    void (*sort_lines)(const um_job *job, const um_entries *entries, const um_entries *spare);
    /* Writes the line of each entry. */
    int64_t (*expand_bytes)(int64_t count);
    um_status (*expand)(const um_job *job, const um_entries *from, um_field lines,
                        um_buffer scratch);
    int64_t (*prefix_sum_bytes)(int64_t count);
    um_status (*prefix_sum)(const um_job *job, um_buffer counts, int64_t count, um_buffer scratch);
    /* It waits. */
    int64_t inspect_bytes;
    um_status (*inspect)(const um_job *job, const um_step *step, um_buffer scratch,
                         um_findings *found);
} um_structure_device;

extern const um_structure_device um_structure_cpu, um_structure_gpu;

UM_INLINE const um_structure_device *um_structure_of(const um_job *job) {
    return um_context_is_cpu(job->context) ? &um_structure_cpu : &um_structure_gpu;
}

UM_INLINE um_field um_field_of(um_buffer at, int32_t dtype) {
    return (um_field){at, (int32_t)um_dtype_bytes(dtype)};
}

UM_INLINE um_field um_carve_field(um_carver *carver, int64_t count, int32_t bytes) {
    return (um_field){um_carve(carver, count * bytes), bytes};
}

um_entries um_entries_of(const um_matrix *matrix);
/* Lines become indices, and indices lines. Pointers are lost. */
um_entries um_entries_flipped(const um_entries *entries);

/* It has an item for each entry. `to` may be NULL. */
um_step um_step_new(int32_t kind, const um_entries *from, const um_entries *to);
um_status um_step_run(const um_job *job, const um_step *step);

UM_INLINE void um_step_gate(um_step *step, um_buffer gate, int32_t condition) {
    step->order = gate;
    step->args.flags |= gate.base ? condition : 0;
}

/* Waits for an i32 or an i64. */
um_status um_read_element(const um_job *job, um_field field, int64_t position, int64_t *element);

#endif
