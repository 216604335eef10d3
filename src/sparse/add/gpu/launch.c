/* Launches the kernels of sparse addition. */
#include "sparse/add/job.h"

static um_launch launch_of(const um_add_merge *merge, const char *module, const char *function,
                           int64_t blocks, int32_t shared_words) {
    return (um_launch){.module = module,
                       .function = function,
                       .blocks = blocks,
                       .threads = UM_ADD_RUNS,
                       .shared_bytes = shared_words * 4,
                       .args = &merge->args,
                       .args_bytes = sizeof merge->args};
}

um_status um_add_find_steps_gpu(const um_add_merge *merge) {
    const um_rows *a = &merge->a, *b = &merge->b;
    const int64_t tiles = merge->args.tiles;
    um_launch cut =
        launch_of(merge, "add_steps", "um_add_cut_tiles", um_ceil_div(tiles + 1, UM_ADD_RUNS), 0);
    um_launch walk = launch_of(merge, "add_steps", "um_add_walk_tiles", tiles, UM_ADD_RUNS);
    UM_SET_BUFFERS(cut, a->pointers, a->indices, b->pointers, b->indices, merge->cuts);
    UM_SET_BUFFERS(walk, a->pointers, a->indices, b->pointers, b->indices, merge->cuts,
                   merge->offsets, merge->runs);
    UM_TRY(um_job_launch(&merge->job->job, &cut));
    return um_job_launch(&merge->job->job, &walk);
}

um_status um_add_fill_gpu(const um_add_merge *merge) {
    const um_matrix *out = &merge->job->out;
    um_launch fill =
        launch_of(merge, UM_TYPED_NAME("add_fill", out->dtype),
                  UM_TYPED_NAME("um_add_fill_tiles", out->dtype), merge->args.tiles, UM_ADD_TILE);
    UM_SET_BUFFERS(fill, merge->a.indices, merge->a.values, merge->b.indices, merge->b.values,
                   merge->cuts, merge->offsets, merge->runs, out->outer, out->inner, out->values);
    return um_job_launch(&merge->job->job, &fill);
}
