#include "sparse/solve/levels.h"

#include <string.h>

void um_sort_by_key(const int32_t *items, int32_t count, const int32_t *keys, int32_t key_count,
                    int32_t *sorted, int32_t *starts) {
    memset(starts, 0, ((size_t)key_count + 1) * sizeof *starts);
    for (int32_t i = 0; i < count; i++)
        starts[keys[items ? items[i] : i]]++;
    for (int32_t key = 0; key < key_count; key++)
        starts[key + 1] += starts[key];
    for (int32_t i = count; i--;) {
        const int32_t item = items ? items[i] : i;
        sorted[--starts[keys[item]]] = item;
    }
}

um_rows_room um_solve_carve_rows(const um_solve_job *job, um_carver *carver) {
    um_rows_room room;
    room.kept = um_carve(carver, um_rows_kept_bytes(&job->job, &job->a, UM_ROWS_GROUPED));
    room.scratch = um_carve(carver, um_rows_scratch_bytes(&job->job, &job->a, UM_ROWS_GROUPED));
    return room;
}

um_status um_solve_make_rows(const um_solve_job *job, um_rows_room room, um_rows *rows) {
    UM_TRY(um_rows_make(&job->job, &job->a, UM_ROWS_GROUPED, room.kept, room.scratch));
    *rows = um_rows_at(&job->job, &job->a, UM_ROWS_GROUPED, room.kept);
    return UM_OK;
}
