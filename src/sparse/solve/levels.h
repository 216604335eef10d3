/* What the analyses of every device share. They run on the host.
 *
 * The *level* of a piece of work is 0, or one more than the highest level that it depends on. */
#ifndef UM_SPARSE_SOLVE_LEVELS_H
#define UM_SPARSE_SOLVE_LEVELS_H

#include "sparse/solve/job.h"

/* A stable counting sort of `items`, or if that is NULL of 0 to count - 1, by keys[item]. `starts`
 * receives the first place of each of the `key_count` keys, and then `count`. */
void um_sort_by_key(const int32_t *items, int32_t count, const int32_t *keys, int32_t key_count,
                    int32_t *sorted, int32_t *starts);

/* Room for a's rows, and for making them. */
typedef struct {
    um_buffer kept, scratch;
} um_rows_room;

um_rows_room um_solve_carve_rows(const um_solve_job *job, um_carver *carver);
um_status um_solve_make_rows(const um_solve_job *job, um_rows_room room, um_rows *rows);

#endif
