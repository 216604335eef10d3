/* The steps that look at values. It is typed. */
#ifndef UM_SPARSE_STRUCTURE_VALUES_H
#define UM_SPARSE_STRUCTURE_VALUES_H

#include "sparse/number.h"
#include "sparse/structure/fields.h"

UM_INLINE UM_GLOBAL um_number *um_numbers(um_array array) {
    return (UM_GLOBAL um_number *)array.at;
}

UM_INLINE bool um_repeats(um_list list, int64_t i) {
    return um_get(list.lines, i) == um_get(list.lines, i - 1) &&
           um_get(list.indices, i) == um_get(list.indices, i - 1);
}

/* Whether an entry is neither padding nor a duplicate that is added to an earlier one. */
UM_INLINE bool um_leads(const um_step_args *args, um_list list, int64_t live, int64_t i) {
    if (i >= live || !list.lines.bytes)
        return i < live;
    return um_is_inside(args, um_get(list.lines, i), um_get(list.indices, i)) &&
           !(args->flags & UM_STEP_SUMS && i && um_repeats(list, i));
}

UM_INLINE um_number um_entry_value(const um_step_arrays *arrays, int64_t i) {
    return um_numbers(arrays->from.values)[arrays->order.bytes ? um_get(arrays->order, i) : i];
}

/* Of a leading entry and its duplicates. */
UM_INLINE um_number um_run_value(const um_step_args *args, const um_step_arrays *arrays,
                                 int64_t live, int64_t i) {
    um_number sum = um_entry_value(arrays, i);
    for (i++; args->flags & UM_STEP_SUMS && i < live && um_repeats(arrays->from, i); i++)
        sum = um_plus(sum, um_entry_value(arrays, i));
    return um_conjugated_if(sum, args->flags & UM_STEP_CONJUGATES);
}

UM_INLINE bool um_is_small(um_number value, um_number bound) {
    const um_real real = um_real_abs(um_real_part(value));
    const um_real imaginary = um_real_abs(um_imaginary_part(value));
    const um_real tolerance = um_real_part(bound), unit = um_imaginary_part(bound);
    if (!(real <= tolerance && imaginary <= tolerance))
        return false;
    const um_real x = real * unit, y = imaginary * unit, radius = tolerance * unit;
    return imaginary == 0 || x * x + y * y <= radius * radius;
}

UM_INLINE bool um_is_kept(const um_step_args *args, const um_step_arrays *arrays, int64_t live,
                          int64_t i) {
    if (!um_leads(args, arrays->from, live, i))
        return false;
    if (args->flags & UM_STEP_BANDS) {
        const int64_t offset = um_get(arrays->from.indices, i) - um_get(arrays->from.lines, i);
        if (offset < args->lowest || offset > args->highest)
            return false;
    }
    return !(args->flags & UM_STEP_DROPS) ||
           !um_is_small(um_run_value(args, arrays, live, i), um_number_from_words(args->number));
}

/* Item i is entry i and pointer i. `places` counts the kept entries before each. */
UM_INLINE void um_keep_entry(const um_step_args *args, const um_step_arrays *arrays, int64_t live,
                             int64_t i) {
    const um_list from = arrays->from, to = arrays->to;
    if (to.pointers.bytes && i <= args->line_count)
        um_put(to.pointers, i, arrays->places[um_get(from.pointers, i)]);
    if (i >= live || arrays->places[i] == arrays->places[i + 1])
        return;
    const int64_t place = arrays->places[i], index = um_get(from.indices, i);
    if (to.values.bytes)
        um_numbers(to.values)[place] = um_run_value(args, arrays, live, i);
    if (to.lines.bytes)
        um_put(to.lines, place, um_get(from.lines, i));
    um_put(to.indices, place, index);
}

UM_INLINE void um_spread_entry(const um_step_args *args, const um_step_arrays *arrays, int64_t live,
                               int64_t i) {
    if (!um_leads(args, arrays->from, live, i))
        return;
    const int64_t line = um_get(arrays->from.lines, i), index = um_get(arrays->from.indices, i);
    const int64_t place = args->flags & UM_STEP_FLIPS ? index * args->line_count + line
                                                      : line * args->index_count + index;
    um_numbers(arrays->to.values)[place] = um_run_value(args, arrays, live, i);
}

UM_INLINE void um_count_piece(const um_step_args *args, const um_step_arrays *arrays,
                              int64_t piece) {
    const int64_t first = piece * UM_PIECE_ELEMENTS;
    const int elements = (int)um_lesser(args->count - first, UM_PIECE_ELEMENTS);
    int count = 0;
    for (int j = 0; j < elements; j++)
        count += !um_is_zero(um_numbers(arrays->from.values)[first + j]);
    arrays->places[piece] = count;
}

/* It keeps to the places that were counted, even if the values have changed since. */
UM_INLINE void um_collect_piece(const um_step_args *args, const um_step_arrays *arrays,
                                int64_t piece) {
    const um_list to = arrays->to;
    const int64_t first = piece * UM_PIECE_ELEMENTS, last_place = arrays->places[piece + 1];
    const int64_t end = um_lesser(first + UM_PIECE_ELEMENTS, args->count);
    int64_t place = arrays->places[piece], line = first / args->index_count;
    int64_t index = first - line * args->index_count;
    if (to.pointers.bytes && !piece)
        um_put(to.pointers, 0, 0);
    if (place == last_place && index + UM_PIECE_ELEMENTS < args->index_count)
        return;
    for (int64_t i = first; i < end; i++) {
        const um_number value = um_numbers(arrays->from.values)[i];
        if (!um_is_zero(value) && place < last_place) {
            if (to.lines.bytes)
                um_put(to.lines, place, line);
            um_put(to.indices, place, index);
            um_numbers(to.values)[place++] = value;
        }
        if (++index < args->index_count)
            continue;
        index = 0;
        line++;
        if (to.pointers.bytes)
            um_put(to.pointers, line, place);
    }
}

UM_INLINE um_real um_get_real(UM_GLOBAL uint8_t *array, int32_t bytes, int64_t i) {
    return bytes == 4 ? ((UM_GLOBAL float *)array)[i] : ((UM_GLOBAL um_real *)array)[i];
}

UM_INLINE void um_put_real(UM_GLOBAL uint8_t *array, int32_t bytes, int64_t i, um_real value) {
    if (bytes == 4)
        ((UM_GLOBAL float *)array)[i] = (float)value;
    else
        ((UM_GLOBAL um_real *)array)[i] = value;
}

/* The step's dtype holds the values of both arrays. */
UM_INLINE void um_scale_element(const um_step_args *args, um_array from, um_array to, int64_t i) {
    um_number value;
    if (args->from_kind == UM_KIND_INTEGER)
        value = um_number_of((um_real)um_get(from, i), 0);
    else if (!UM_IS_COMPLEX || args->from_kind == UM_KIND_REAL)
        value = um_number_of(um_get_real(from.at, from.bytes, i), 0);
    else
        value = um_conjugated_if(um_number_of(um_get_real(from.at, from.bytes / 2, 2 * i),
                                              um_get_real(from.at, from.bytes / 2, 2 * i + 1)),
                                 args->flags & UM_STEP_CONJUGATES);
    value = um_scaled(um_number_from_words(args->number), value);
    if (!UM_IS_COMPLEX || args->to_kind == UM_KIND_REAL) {
        um_put_real(to.at, to.bytes, i, um_real_part(value));
    } else {
        um_put_real(to.at, to.bytes / 2, 2 * i, um_real_part(value));
        um_put_real(to.at, to.bytes / 2, 2 * i + 1, um_imaginary_part(value));
    }
}

/* Does items first, first + stride and so on, below `end`. */
UM_INLINE void um_do_values(const um_step_args *args, const um_step_arrays *arrays, int64_t first,
                            int64_t end, int64_t stride) {
    const int64_t live = um_live_count(args, arrays->from.pointers);
    if (args->step == UM_STEP_MARK) {
        for (int64_t i = first; i < end; i += stride)
            arrays->places[i] = um_is_kept(args, arrays, live, i);
    } else if (args->step == UM_STEP_KEEP) {
        for (int64_t i = first; i < end; i += stride)
            um_keep_entry(args, arrays, live, i);
    } else if (args->step == UM_STEP_SPREAD) {
        for (int64_t i = first; i < end; i += stride)
            um_spread_entry(args, arrays, live, i);
    } else if (args->step == UM_STEP_COUNT) {
        for (int64_t i = first; i < end; i += stride)
            um_count_piece(args, arrays, i);
    } else if (args->step == UM_STEP_COLLECT) {
        for (int64_t i = first; i < end; i += stride)
            um_collect_piece(args, arrays, i);
    } else {
        for (int64_t i = first; i < end; i += stride)
            um_scale_element(args, arrays->from.values, arrays->to.values, i);
    }
}

#endif
