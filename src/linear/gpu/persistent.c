/* Plans and launches the persistent kernels that are written in the vocabulary. */
#include "linear/gpu/persistent.h"

#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/persistent_geometry.h"

/* Many units hold more blocks than a kernel's registers promise, and spare ones only wait. */
enum { OVERSUBSCRIPTION = 2 };
/* Beyond this the matrix kernel's narrow form decodes the weights too many times. */
enum { NARROW_MOST_TOKENS = 64 };

/* What a block takes at a time, and how many blocks a unit surely holds. */
typedef struct {
    int32_t tokens, outputs, resident;
} block_shape;

static um_persistent_args describe(const um_listed_product *product, block_shape block) {
    const int64_t outputs = um_outputs_of(product);
    return (um_persistent_args){.weight = um_packed_describe(&product->weight),
                                .m = product->m,
                                .n = product->n,
                                .k = product->k,
                                .outputs = outputs,
                                .depth = um_depth_of(product),
                                .output_blocks = um_ceil_div(outputs, block.outputs),
                                .most_tiles = product->tile_tokens
                                                  ? product->most_tiles
                                                  : um_ceil_div(product->m, block.tokens),
                                .dtype = product->dtype,
                                .out_dtype = product->out_dtype,
                                .backward = product->backward};
}

static int64_t most_items(const um_listed_product *product, block_shape block) {
    const um_persistent_args args = describe(product, block);
    return args.most_tiles * args.output_blocks;
}

static um_status launch_blocks(const um_listed_product *product, block_shape block,
                               um_launch launch) {
    const um_persistent_args args = describe(product, block);
    launch.blocks = um_min(most_items(product, block), (int64_t)product->job->context->info.units *
                                                           block.resident * OVERSUBSCRIPTION);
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

static bool fits_matrix(const um_listed_product *product) {
    return product->dtype != UM_F32 && product->k % 32 == 0 &&
           (!product->backward || product->n % 8 == 0) &&
           um_max(product->n, product->k) <= INT32_MAX / 2;
}

static block_shape shape_of(um_persistent_geometry g) {
    return (block_shape){g.tokens, g.outputs, UM_PERSISTENT_RESIDENT(g.form)};
}

/* Of a listed tile, somewhat more than the mean, since experts are not evenly chosen. */
static int64_t likely_tokens(const um_listed_product *product) {
    if (!product->tile_tokens)
        return product->m;
    return um_min(product->tile_tokens, product->m * 3 / (2 * um_max(product->most_tiles, 1)));
}

/* The narrow form also serves a few more tokens, if the wide one would leave most units idle. */
static um_persistent_geometry choose_geometry(const um_listed_product *product) {
    const um_context *context = product->job->context;
    if (product->backward)
        return um_persistent_geometry_of(context->target, UM_FORM_BACKWARD);
    const um_persistent_geometry narrow =
        um_persistent_geometry_of(context->target, UM_FORM_NARROW);
    const um_persistent_geometry wide = um_persistent_geometry_of(context->target, UM_FORM_WIDE);
    const int64_t tokens = likely_tokens(product), passes = um_ceil_div(tokens, narrow.tokens);
    const bool wide_idles = passes * most_items(product, shape_of(wide)) <= context->info.units;
    return passes <= 1 || (tokens <= NARROW_MOST_TOKENS && wide_idles) ? narrow : wide;
}

static um_status run_matrix(const um_listed_product *product) {
#define NAME(name, form, dtype) [form] = #name,
    static const char *const f16[UM_FORMS] = {UM_PERSISTENT_F16_VARIANTS(NAME)};
    static const char *const bf16[UM_FORMS] = {UM_PERSISTENT_BF16_VARIANTS(NAME)};
    const um_persistent_geometry g = choose_geometry(product);
    return launch_blocks(product, shape_of(g),
                         (um_launch){.module = "persistent_matrix",
                                     .function = (product->dtype == UM_F16 ? f16 : bf16)[g.form],
                                     .dtype = product->dtype,
                                     .threads = g.threads,
                                     .shared_bytes = um_persistent_shared_bytes(g)});
}

const um_persistent_kernel um_persistent_matrix = {.fits = fits_matrix, .run = run_matrix};

static bool fits_scaled_mfma(const um_listed_product *product) {
    const int32_t format = product->weight.format;
    return um_format_is_microscaled(format) && format != UM_NVFP4 && !product->backward &&
           fits_matrix(product);
}

static um_status run_scaled_mfma(const um_listed_product *product) {
    const um_persistent_geometry g = um_scaled_geometry();
    return launch_blocks(product, shape_of(g),
                         (um_launch){.module = "persistent_scaled_mfma",
                                     .function = "um_linear_mx_scaled_mfma",
                                     .threads = g.threads,
                                     .shared_bytes = um_persistent_shared_bytes(g)});
}

const um_persistent_kernel um_persistent_scaled_mfma = {.fits = fits_scaled_mfma,
                                                        .run = run_scaled_mfma};

um_status um_linear_tiled_run(const um_job *base) {
    const um_listed_product product = um_unlisted_product(um_as_linear(base));
    return run_portable(&product);
}

bool um_linear_persistent_fits(const um_job *base) {
    const um_listed_product product = um_unlisted_product(um_as_linear(base));
    return fits_matrix(&product);
}

bool um_linear_persistent_fills_device(const um_job *base) {
    const um_listed_product product = um_unlisted_product(um_as_linear(base));
    return most_items(&product, shape_of(choose_geometry(&product))) >= base->context->info.units;
}

um_status um_linear_persistent_run(const um_job *base) {
    const um_listed_product product = um_unlisted_product(um_as_linear(base));
    return run_matrix(&product);
}

bool um_linear_scaled_mfma_fits(const um_job *base) {
    const um_listed_product product = um_unlisted_product(um_as_linear(base));
    return fits_scaled_mfma(&product);
}

um_status um_linear_scaled_mfma_run(const um_job *base) {
    const um_listed_product product = um_unlisted_product(um_as_linear(base));
    return run_scaled_mfma(&product);
}
