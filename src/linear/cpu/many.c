#include "linear/cpu/many.h"

#include "core/process.h"
#include "core/threads.h"

enum {
    WORD_BYTES = 4,
    MOST_CHUNK_TOKENS = 512,
    MOST_PACKED_BYTES = 16 << 20,
    THREAD_PRODUCTS = 1 << 19
};

/* The workspace: a chunk of packed tokens, then sums. It depends on the machine but not on the
 * call's threads, so a plan stays good when their number changes. */
typedef struct {
    int64_t strips, slabs, slab_values;
    int64_t chunk_vectors;
    int64_t live_strips; /* that have sums at once, over all threads */
    int64_t packed_bytes, bytes;
} layout;

typedef struct {
    um_many many;
    const um_many_kernel *kernel;
    layout sizes;
    int64_t panel_strips;
    uint32_t *packed;
    float *sums;
} product;

static int64_t outputs_of(const um_linear_job *job) { return job->backward ? job->k : job->n; }
static int64_t depth_of(const um_linear_job *job) { return job->backward ? job->n : job->k; }

/* The size of the fewest equal parts of `total` that are no larger than `most`. */
static int64_t even_part(int64_t total, int64_t most) {
    return um_ceil_div(total, um_ceil_div(total, most));
}

static layout lay_out(const um_linear_job *job, const um_many_kernel *kernel) {
    layout sizes = {.strips = um_ceil_div(outputs_of(job), UM_STRIP),
                    .slab_values = kernel->slab_words * kernel->word_values};
    sizes.slabs = um_ceil_div(depth_of(job), sizes.slab_values);
    sizes.live_strips = um_min(sizes.strips, um_process_get().cpus_present * kernel->panel_strips);

    int64_t vector_packed = sizes.slabs * kernel->slab_words * kernel->lanes * WORD_BYTES;
    int64_t vector_sums = sizes.live_strips * UM_STRIP * kernel->lanes * WORD_BYTES;
    int64_t layer_bytes = job->weight.count * um_dtype_bytes(job->dtype);
    int64_t most = um_min(MOST_CHUNK_TOKENS / kernel->lanes, MOST_PACKED_BYTES / vector_packed);
    most = um_min(most, (layer_bytes - 1) / (vector_packed + vector_sums));
    sizes.chunk_vectors = even_part(um_ceil_div(job->m, kernel->lanes), um_max(most, 1));
    sizes.packed_bytes = sizes.chunk_vectors * vector_packed;
    sizes.bytes = sizes.packed_bytes + sizes.chunk_vectors * vector_sums;
    return sizes;
}

bool um_many_fits(const um_job *job) { return depth_of((const um_linear_job *)job) > 0; }

int64_t um_many_workspace(const um_job *job, const um_many_kernel *kernel) {
    return lay_out((const um_linear_job *)job, kernel).bytes;
}

static um_slab slab_at(const product *all, int64_t index) {
    int64_t first = index * all->sizes.slab_values;
    return (um_slab){first, um_min(all->sizes.slab_values, all->many.depth - first)};
}

static uint32_t *packed_at(const product *all, int64_t slab, int64_t vector) {
    return all->packed +
           (slab * all->many.vectors + vector) * all->kernel->slab_words * all->kernel->lanes;
}

static void pack_pieces(void *argument, int32_t worker, int64_t first, int64_t end) {
    const product *all = argument;
    for (int64_t piece = first; piece < end; piece++) {
        int64_t vector = piece / all->sizes.slabs, slab = piece % all->sizes.slabs;
        all->kernel->pack(&all->many, vector, slab_at(all, slab), packed_at(all, slab, vector));
    }
}

/* The flat index of a tile's first weight. */
static int64_t tile_index(const product *all, int64_t strip, int64_t slab) {
    const um_linear_job *job = all->many.job;
    int64_t output = strip * UM_STRIP, depth = slab * all->sizes.slab_values;
    return job->backward ? depth * job->k + output : output * job->k + depth;
}

static void multiply_panel(void *argument, int32_t worker, int64_t first, int64_t end) {
    const product *all = argument;
    const um_many_kernel *kernel = all->kernel;
    const um_many *many = &all->many;
    const int64_t strip_sums = many->vectors * UM_STRIP * kernel->lanes;
    float *sums = all->sums + worker * all->panel_strips * strip_sums;
    _Alignas(64) float tile[UM_STRIP * (UM_MOST_SLAB_WORDS + UM_TILE_PAD_WORDS)];
    if (kernel->enter)
        kernel->enter();
    for (int64_t slab = 0; slab < all->sizes.slabs; slab++)
        for (int64_t strip = first; strip < end; strip++) {
            bool last_slab = slab + 1 == all->sizes.slabs;
            int64_t next = strip + 1 < end ? tile_index(all, strip + 1, slab)
                                           : tile_index(all, first, last_slab ? slab : slab + 1);
            float *own_sums = sums + (strip - first) * strip_sums;
            kernel->decode(many, strip * UM_STRIP, slab_at(all, slab), next, tile);
            kernel->multiply(tile, packed_at(all, slab, 0), many->vectors, slab_at(all, slab),
                             own_sums);
            if (last_slab)
                kernel->store(many, strip * UM_STRIP, own_sums);
        }
    if (kernel->leave)
        kernel->leave();
}

static void multiply_chunk(product *all) {
    const um_many *many = &all->many;
    const um_call *call = many->job->job.call;
    const layout *sizes = &all->sizes;
    int64_t products = many->job->weight.count * many->vectors * all->kernel->lanes;
    int32_t threads = um_threads_for(call, products, THREAD_PRODUCTS);
    int64_t pieces = many->vectors * sizes->slabs;
    um_parallel_ranges(call, threads, pieces, um_ceil_div(pieces, threads), pack_pieces, all);

    threads = (int32_t)um_min(threads, sizes->live_strips);
    int64_t most = um_min(all->kernel->panel_strips, sizes->live_strips / threads);
    all->panel_strips = even_part(um_ceil_div(sizes->strips, threads), most);
    um_parallel_ranges(call, threads, sizes->strips, all->panel_strips, multiply_panel, all);
}

um_status um_many_run(const um_job *job, const um_many_kernel *kernel) {
    const um_linear_job *linear = (const um_linear_job *)job;
    product all = {
        .many = {.job = linear, .outputs = outputs_of(linear), .depth = depth_of(linear)},
        .kernel = kernel,
        .sizes = lay_out(linear, kernel),
        .packed = um_buffer_pointer(job->workspace),
    };
    all.sums = um_buffer_pointer(um_buffer_at(job->workspace, all.sizes.packed_bytes));
    um_many *many = &all.many;
    um_decoder_init(&many->weight, &linear->weight);
    for (; many->first_token < linear->m; many->first_token += many->tokens) {
        many->tokens =
            um_min(all.sizes.chunk_vectors * kernel->lanes, linear->m - many->first_token);
        many->vectors = um_ceil_div(many->tokens, kernel->lanes);
        multiply_chunk(&all);
    }
    return UM_OK;
}
