/* A stable radix sort, least digit first, that carries both coordinates and the value along. It
 * makes only the passes that the matrix's promises and shape leave necessary. */
#include "sparse/structure/arrange.h"

/* Counters for whole keys may outnumber the entries by this much. */
enum { KEYS_PER_ENTRY = 2, FREE_KEYS = 4096 };
enum { MOST_PASSES = 16 };

typedef struct {
    bool by_lines; /* of the source */
    int32_t shift, bits;
} digit;

/* Both lists face as the source does. Passes alternate between them, and the last writes `end`. */
typedef struct {
    int32_t passes;
    digit digits[MOST_PASSES];
    bool counts_give_pointers;
    um_entries end, spare;
    bool tries_shortcut;
    um_buffer gate, shortcut_scratch, scratch;
    int64_t bytes;
} route;

static bool sorts_indices(const um_arrangement *job) {
    const uint32_t enough = job->swaps ? UM_SPARSE_GROUPED : UM_SPARSE_SORTED;
    return job->to.flags & UM_SPARSE_SORTED && !(job->from.flags & enough);
}

static bool regroups(const um_arrangement *job) {
    const bool is_grouped =
        (job->from.flags & (UM_SPARSE_GROUPED | UM_SPARSE_PADDED)) == UM_SPARSE_GROUPED;
    return job->to.flags & UM_SPARSE_GROUPED && (job->swaps || !is_grouped || sorts_indices(job));
}

static void add_digits(route *way, const um_job *job, const um_entries *from, bool by_lines) {
    const um_structure_device *device = um_structure_of(job);
    const int64_t keys = by_lines ? from->line_count : from->index_count;
    if (device->takes_whole_keys && keys <= KEYS_PER_ENTRY * from->count + FREE_KEYS) {
        way->digits[way->passes++] = (digit){by_lines, 0, 0};
        return;
    }
    /* Padding past the last pointer may tie with the largest key, since it is last already. */
    const int64_t largest = from->flags & UM_SPARSE_PADDED ? keys : keys - 1;
    const int32_t bits = 64 - __builtin_clzll((uint64_t)um_max(largest, 1));
    int32_t shift = 0;
    for (int32_t left = (int32_t)um_ceil_div(bits, device->digit_bits); left; left--) {
        const int32_t width = (int32_t)um_ceil_div(bits - shift, left);
        way->digits[way->passes++] = (digit){by_lines, shift, width};
        shift += width;
    }
}

static um_pass pass_between(const um_entries *from, const um_entries *to, digit by) {
    return (um_pass){.from = by.by_lines ? um_entries_flipped(from) : *from,
                     .to = by.by_lines ? um_entries_flipped(to) : *to,
                     .shift = by.shift,
                     .bits = by.bits};
}

/* It takes the place of all the passes, and of finding the pointers. */
static um_pass shortcut_of(const um_arrangement *arrangement) {
    const um_entries *to = &arrangement->to;
    return (um_pass){.from = arrangement->swaps ? arrangement->from
                                                : um_entries_flipped(&arrangement->from),
                     .to = um_entries_flipped(to),
                     .pointers = to->pointers};
}

static int32_t bytes_for(int64_t limit) { return limit <= INT32_MAX ? 4 : 8; }

static route find_route(const um_job *job, const um_arrangement *arrangement, um_buffer scratch) {
    const um_structure_device *device = um_structure_of(job);
    const um_entries *from = &arrangement->from;
    const int64_t count = from->count;
    um_entries to = arrangement->to;
    um_carver carver = {.start = scratch};
    route way = {0};
    if (count && sorts_indices(arrangement))
        add_digits(&way, job, from, arrangement->swaps);
    if (count && regroups(arrangement))
        add_digits(&way, job, from, !arrangement->swaps);

    int64_t shortcut_bytes = 0;
    if (device->shortcut && way.passes > 1 && !sorts_indices(arrangement) && !to.lines.bytes &&
        to.pointers.bytes && !(from->flags & UM_SPARSE_PADDED)) {
        const um_pass shortcut = shortcut_of(arrangement);
        shortcut_bytes = device->shortcut_bytes(job, &shortcut);
    }
    if (shortcut_bytes) {
        way.tries_shortcut = true;
        way.gate = um_carve(&carver, sizeof(uint32_t));
        way.shortcut_scratch = um_carve(&carver, 0);
        shortcut_bytes += carver.bytes;
    }

    const int32_t writes = way.passes ? way.passes + !!(from->flags & UM_SPARSE_PADDED) : 0;
    way.counts_give_pointers = way.passes && !way.digits[way.passes - 1].bits;
    if (!to.lines.bytes && writes > (way.counts_give_pointers ? 2 : 0))
        to.lines = um_carve_field(&carver, count, bytes_for(to.line_count));
    way.end = arrangement->swaps ? um_entries_flipped(&to) : to;
    way.end.pointers = (um_field){0};
    if (writes > 1) {
        way.spare = way.end;
        way.spare.lines = um_carve_field(&carver, count, bytes_for(from->line_count));
        way.spare.indices = um_carve_field(&carver, count, bytes_for(from->index_count));
        way.spare.values = um_carve_field(&carver, count, to.values.bytes);
    }

    int64_t most = !way.passes && way.end.lines.bytes ? device->expand_bytes(count) : 0;
    for (int32_t i = 0; i < way.passes; i++) {
        const um_pass pass = pass_between(from, &way.end, way.digits[i]);
        most = um_max(most, device->pass_bytes(job, &pass));
    }
    way.scratch = um_carve(&carver, most);
    way.bytes = um_max(carver.bytes, shortcut_bytes);
    return way;
}

static um_status copy_entries(const um_job *job, const um_entries *from, const um_entries *to) {
    const um_step step = um_step_new(UM_STEP_COPY, from, to);
    return um_step_run(job, &step);
}

static um_status point(const um_job *job, const um_entries *grouped, const um_entries *to,
                       um_buffer gate) {
    um_step step = um_step_new(UM_STEP_POINT, grouped, to);
    step.args.items =
        um_point_chunk_items(grouped->line_count) +
        um_ceil_div(grouped->count, UM_POINT_ENTRIES * UM_POINT_SPACING) * UM_POINT_SPACING;
    um_step_gate(&step, gate, UM_STEP_IF_OPEN);
    return um_step_run(job, &step);
}

static um_status keep_order(const um_job *job, const um_arrangement *arrangement,
                            const route *way) {
    const um_entries *from = &arrangement->from, *to = &arrangement->to;
    if (from->pointers.bytes && way->end.lines.bytes)
        UM_TRY(um_structure_of(job)->expand(job, from, way->end.lines, way->scratch));
    if (way->end.indices.bytes)
        UM_TRY(copy_entries(job, from, &way->end));
    if (!to->pointers.bytes)
        return UM_OK;
    if (!from->pointers.bytes)
        return point(job, from, to, way->gate);
    const um_entries pointers = {.count = from->line_count + 1, .indices = from->pointers};
    return copy_entries(job, &pointers, &(um_entries){.indices = to->pointers});
}

static um_status make_passes(const um_job *job, const um_arrangement *arrangement,
                             um_buffer scratch) {
    const um_entries *from = &arrangement->from, *to = &arrangement->to;
    const route way = find_route(job, arrangement, scratch);
    if (!way.passes)
        return keep_order(job, arrangement, &way);

    if (way.tries_shortcut) {
        um_pass shortcut = shortcut_of(arrangement);
        shortcut.gate = way.gate;
        UM_TRY(um_structure_of(job)->shortcut(job, &shortcut, way.shortcut_scratch));
    }
    const um_entries *const lists[] = {&way.end, &way.spare};
    if (from->flags & UM_SPARSE_PADDED) {
        UM_TRY(copy_entries(job, from, lists[way.passes % 2]));
        from = lists[way.passes % 2];
    }
    for (int32_t i = 0; i < way.passes; i++) {
        const int32_t left = way.passes - 1 - i;
        um_pass pass = pass_between(from, lists[left % 2], way.digits[i]);
        pass.gate = way.gate;
        if (!left && way.counts_give_pointers)
            pass.pointers = to->pointers;
        UM_TRY(um_structure_of(job)->pass(job, &pass, way.scratch));
        from = lists[left % 2];
    }
    if (!to->pointers.bytes || way.counts_give_pointers)
        return UM_OK;
    const um_entries grouped = arrangement->swaps ? um_entries_flipped(&way.end) : way.end;
    return point(job, &grouped, to, way.gate);
}

/* Where a device sorts lines in place, the passes only group the entries. */
typedef struct {
    um_arrangement passes;
    bool sorts_lines;
    um_entries spare;
    um_buffer scratch; /* of the passes, and after them the spare list */
    int64_t bytes;
} stages;

static stages find_stages(const um_job *job, const um_arrangement *arrangement, um_buffer scratch) {
    stages made = {.passes = *arrangement,
                   .sorts_lines = um_structure_of(job)->sort_lines && sorts_indices(arrangement)};
    um_entries *to = &made.passes.to;
    um_carver carver = {.start = scratch};
    if (made.sorts_lines && !to->lines.bytes)
        to->lines = um_carve_field(&carver, to->count, bytes_for(to->line_count));
    made.scratch = um_carve(&carver, 0);
    um_carver after = {.start = made.scratch};
    if (made.sorts_lines) {
        to->flags &= ~(uint32_t)UM_SPARSE_SORTED;
        made.spare.indices = um_carve_field(&after, to->count, to->indices.bytes);
        made.spare.values = um_carve_field(&after, to->count, to->values.bytes);
    }
    made.bytes = carver.bytes + um_max(after.bytes, find_route(job, &made.passes, scratch).bytes);
    return made;
}

int64_t um_arrange_bytes(const um_job *job, const um_arrangement *arrangement) {
    return find_stages(job, arrangement, (um_buffer){0}).bytes;
}

um_status um_arrange(const um_job *job, const um_arrangement *arrangement, um_buffer scratch) {
    const um_entries *to = &arrangement->to;
    if (!to->count)
        return um_fill_bytes(job, to->pointers.at, 0, (to->line_count + 1) * to->pointers.bytes);
    const stages planned = find_stages(job, arrangement, scratch);
    UM_TRY(make_passes(job, &planned.passes, planned.scratch));
    if (planned.sorts_lines)
        um_structure_of(job)->sort_lines(job, &planned.passes.to, &planned.spare);
    return UM_OK;
}

um_arranged um_arranged_carve(const um_matrix *matrix, um_wishes wishes, um_carver *memory) {
    const um_entries from = um_entries_of(matrix);
    const bool swaps = wishes.by_rows && matrix->format == UM_CSC;
    const int32_t index_bytes = from.indices.bytes;
    um_arranged made = {.entries = swaps ? um_entries_flipped(&from) : from,
                        .making = {.from = from, .swaps = swaps}};
    um_entries *result = &made.entries, *to = &made.making.to;
    *to = (um_entries){.count = result->count,
                       .line_count = result->line_count,
                       .index_count = result->index_count,
                       .flags = wishes.flags};
    const bool moves = regroups(&made.making);
    if (moves)
        result->lines = (um_field){0};
    if (wishes.has_pointers && !result->pointers.bytes)
        result->pointers = to->pointers = um_carve_field(memory, to->line_count + 1, index_bytes);
    if (wishes.has_lines && !result->lines.bytes)
        result->lines = to->lines = um_carve_field(memory, to->count, bytes_for(to->line_count));
    if (!moves)
        return made;
    result->indices = to->indices = um_carve_field(memory, to->count, index_bytes);
    if (wishes.moves_values) {
        result->values = to->values = um_carve_field(memory, to->count, from.values.bytes);
    } else {
        made.order = to->values = um_carve_field(memory, to->count, index_bytes);
        made.making.from.values = (um_field){0};
    }
    return made;
}
