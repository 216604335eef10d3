/* Plans and launches the persistent kernels that are written in the vocabulary. */
#include "linear/gpu/persistent.h"

#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/persistent_args.h"

/* What a block takes at a time, and how many blocks a unit holds. */
typedef struct {
    int32_t tokens, outputs, resident;
} block_shape;

static um_persistent_args describe(const um_listed_product *product, block_shape block) {
    const int64_t outputs = product->backward ? product->k : product->n;
    return (um_persistent_args){
        .weight = um_packed_describe(&product->weight),
        .m = product->m,
        .n = product->n,
        .k = product->k,
        .outputs = outputs,
        .depth = product->backward ? product->n : product->k,
        .output_blocks = um_ceil_div(outputs, block.outputs),
        .parts =
            um_ceil_div(product->tile_tokens ? product->tile_tokens : product->m, block.tokens),
        .dtype = product->dtype,
        .out_dtype = product->out_dtype,
        .backward = product->backward};
}

static int64_t most_items(const um_listed_product *product, const um_persistent_args *args) {
    return (product->tile_tokens ? product->most_tiles : 1) * args->parts * args->output_blocks;
}

static um_status launch_blocks(const um_listed_product *product, block_shape block,
                               um_launch launch) {
    const um_persistent_args args = describe(product, block);
    launch.blocks = um_min(most_items(product, &args),
                           (int64_t)product->job->context->info.units * block.resident);
    launch.overlaps = true;
    launch.args = &args;
    launch.args_bytes = sizeof args;
    UM_SET_BUFFERS(launch, UM_PACKED_BUFFER_LIST(&product->weight), product->in, product->bias,
                   product->tiles, product->out);
    return um_job_launch(product->job, &launch);
}

static um_status run_portable(const um_listed_product *product) {
    return launch_blocks(product, (block_shape){UM_TILED_SIDE, UM_TILED_SIDE, UM_TILED_RESIDENT},
                         (um_launch){.module = "persistent_portable",
                                     .function = "um_linear_q4_tiled",
                                     .threads = UM_TILED_THREADS,
                                     .shared_bytes = sizeof(um_tiled_shared)});
}

const um_persistent_kernel um_persistent_portable = {.run = run_portable};

um_status um_linear_tiled_run(const um_job *base) {
    const um_listed_product product = um_unlisted_product(um_as_linear(base));
    return run_portable(&product);
}
