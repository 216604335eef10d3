#include "linear/cpu/many.h"

#include "core/process.h"
#include "core/threads.h"

enum {
    WORD_BYTES = 4,
    MOST_PACKED_BYTES = 16 << 20,
    MOST_PRIVATE_BYTES = 256 << 10, /* of a chunk that stays whole in one core's L2 */
    /* Reading a token that another core packed costs as much as decoding this many outputs. */
    OUTPUTS_PER_TOKEN = 4,
    THREAD_PRODUCTS = 1 << 19
};

/* The workspace depends on the machine but not on the call's threads, so that a plan stays good
 * when their number changes. */
typedef struct {
    int64_t strips, slabs, vectors;
    int64_t packed_bytes, sums_bytes; /* of one vector of tokens; the sums are one strip's */
    int64_t shared_vectors;           /* in a chunk that all threads work on */
    int64_t shared_strips;            /* of such a chunk that have sums at once */
    int64_t bytes;
} layout;

typedef struct {
    um_many many;
    const um_many_kernel *kernel;
    const layout *sizes;
    int64_t panel_strips;
    char *packed, *sums;
} chunk;

typedef struct {
    chunk whole;     /* with no tokens chosen yet */
    int64_t vectors; /* in each thread's own chunks */
    char *workspace;
} private_chunks;

/* The size of the fewest equal parts of `total` that are no larger than `most`. */
static int64_t even_part(int64_t total, int64_t most) {
    return um_ceil_div(total, um_ceil_div(total, most));
}

int64_t um_many_packed_bytes(const um_many_kernel *kernel, int64_t depth) {
    return um_ceil_div(depth, UM_GROUP) * kernel->group_words * kernel->lanes * WORD_BYTES;
}

int64_t um_many_sums_bytes(const um_many_kernel *kernel) {
    return UM_STRIP * kernel->lanes * WORD_BYTES;
}

int64_t um_many_shared_strips(const um_many_kernel *kernel, int64_t outputs) {
    return um_min(um_ceil_div(outputs, UM_STRIP),
                  um_process_get().cpus_present * kernel->panel_strips);
}

static int64_t private_bytes(const layout *sizes, int64_t vectors) {
    return vectors * (sizes->packed_bytes + sizes->sums_bytes);
}

/* All but the sharing. */
static layout measure(const um_many_kernel *kernel, const um_cpu_product *product) {
    const int64_t depth = um_product_depth(product);
    return (layout){.strips = um_ceil_div(um_product_outputs(product), UM_STRIP),
                    .slabs = um_ceil_div(depth, kernel->slab_values),
                    .vectors = um_ceil_div(product->m, kernel->lanes),
                    .packed_bytes = um_many_packed_bytes(kernel, depth),
                    .sums_bytes = um_many_sums_bytes(kernel)};
}

static layout lay_out(const um_many_kernel *kernel, const um_cpu_product *product) {
    layout sizes = measure(kernel, product);
    sizes.shared_strips = um_many_shared_strips(kernel, um_product_outputs(product));
    int64_t budget = product->n * product->k * um_dtype_bytes(product->dtype) - 1;
    int64_t shared_bytes = sizes.packed_bytes + sizes.shared_strips * sizes.sums_bytes;
    int64_t most = um_min(UM_MOST_CHUNK_TOKENS / kernel->lanes, budget / shared_bytes);
    most = um_min(most, MOST_PACKED_BYTES / sizes.packed_bytes);
    sizes.shared_vectors = even_part(sizes.vectors, um_max(most, 1));
    int64_t private_vectors =
        um_min(sizes.vectors, um_min(budget, MOST_PACKED_BYTES) / private_bytes(&sizes, 1));
    sizes.bytes =
        um_max(sizes.shared_vectors * shared_bytes, private_bytes(&sizes, private_vectors));
    return sizes;
}

bool um_many_fits(const um_cpu_product *product) { return um_product_depth(product) > 0; }

int64_t um_many_workspace(const um_many_kernel *kernel, const um_cpu_product *product) {
    return lay_out(kernel, product).bytes;
}

/* With no tokens chosen yet. */
static chunk chunk_of(const um_many_kernel *kernel, const um_cpu_product *product,
                      const layout *sizes) {
    return (chunk){.many = {.product = product,
                            .outputs = um_product_outputs(product),
                            .depth = um_product_depth(product)},
                   .kernel = kernel,
                   .sizes = sizes};
}

/* Takes these vectors of tokens, to be packed at `memory` with the sums behind them. */
static void choose_tokens(chunk *part, int64_t first, int64_t end, char *memory) {
    um_many *many = &part->many;
    many->vectors = end - first;
    many->first_token = first * part->kernel->lanes;
    many->tokens = um_min(end * part->kernel->lanes, many->product->m) - many->first_token;
    part->packed = memory;
    part->sums = memory + many->vectors * part->sizes->packed_bytes;
}

static um_slab slab_at(const chunk *part, int64_t index) {
    int64_t first = index * part->kernel->slab_values;
    return (um_slab){first, um_min(part->kernel->slab_values, part->many.depth - first)};
}

static char *packed_at(const chunk *part, int64_t slab) {
    return part->packed + slab * part->many.vectors *
                              um_many_packed_bytes(part->kernel, part->kernel->slab_values);
}

static void pack_pieces(void *argument, int32_t worker, int64_t first, int64_t end) {
    const chunk *part = argument;
    for (int64_t piece = first; piece < end; piece++) {
        int64_t vector = piece / part->sizes->slabs, index = piece % part->sizes->slabs;
        um_slab slab = slab_at(part, index);
        part->kernel->pack(&part->many, vector, slab,
                           packed_at(part, index) +
                               vector * um_many_packed_bytes(part->kernel, slab.count));
    }
}

/* The flat index of the first weight of the tile that follows this one. */
static int64_t next_index(const chunk *part, int64_t first, int64_t end, int64_t strip,
                          int64_t slab) {
    if (++strip == end) {
        slab = (slab + 1) % part->sizes->slabs;
        strip = slab ? first : end;
    }
    const um_cpu_product *product = part->many.product;
    int64_t output = strip * UM_STRIP, depth = slab * part->kernel->slab_values;
    return product->backward ? depth * product->k + output : output * product->k + depth;
}

static void multiply_panel(const chunk *part, int64_t first, int64_t end, char *panel_sums) {
    const um_many_kernel *kernel = part->kernel;
    const um_many *many = &part->many;
    _Alignas(64) float tile[UM_STRIP * (UM_MOST_SLAB_WORDS + UM_TILE_PAD_WORDS)];
    for (int64_t index = 0; index < part->sizes->slabs; index++)
        for (int64_t strip = first; strip < end; strip++) {
            um_slab slab = slab_at(part, index);
            void *sums = panel_sums + (strip - first) * many->vectors * part->sizes->sums_bytes;
            kernel->decode(many, strip * UM_STRIP, slab, next_index(part, first, end, strip, index),
                           tile);
            kernel->multiply(tile, packed_at(part, index), many->vectors, slab, sums);
            if (index + 1 == part->sizes->slabs)
                kernel->store(many, strip * UM_STRIP, sums);
        }
}

static void multiply_strips(void *argument, int32_t worker, int64_t first, int64_t end) {
    const chunk *part = argument;
    int64_t panel = part->panel_strips;
    char *sums = part->sums + worker * panel * part->many.vectors * part->sizes->sums_bytes;
    if (part->kernel->enter)
        part->kernel->enter();
    for (int64_t strip = first, step = even_part(end - first, panel); strip < end; strip += step)
        multiply_panel(part, strip, um_min(strip + step, end), sums);
    if (part->kernel->leave)
        part->kernel->leave();
}

um_panels um_many_panels(const um_many_kernel *kernel, int64_t outputs, int64_t strips,
                         int32_t threads) {
    const int64_t shared_strips = um_many_shared_strips(kernel, outputs);
    threads = (int32_t)um_min(threads, shared_strips);
    const int64_t panel = um_min(kernel->panel_strips, shared_strips / threads);
    /* Each range reads all the tokens again, so only a layer with strips to spare has long ones. */
    return (um_panels){threads, panel, um_min(strips / threads / 4 + 1, panel / 2 + 1)};
}

static void run_shared_chunks(const um_job *job, chunk part, int32_t threads) {
    const layout *sizes = part.sizes;
    const um_panels panels = um_many_panels(part.kernel, part.many.outputs, sizes->strips, threads);
    threads = panels.threads;
    part.panel_strips = panels.strips;
    for (int64_t first = 0; first < sizes->vectors; first += sizes->shared_vectors) {
        choose_tokens(&part, first, um_min(first + sizes->shared_vectors, sizes->vectors),
                      um_buffer_pointer(job->workspace));
        int64_t pieces = part.many.vectors * sizes->slabs;
        um_parallel_ranges(job->call, threads, pieces, um_ceil_div(pieces, threads), pack_pieces,
                           &part);
        um_parallel_ranges(job->call, threads, sizes->strips, panels.least_strips, multiply_strips,
                           &part);
    }
}

static bool holds_all_tokens(const layout *sizes) {
    return private_bytes(sizes, sizes->vectors) <= sizes->bytes;
}

static void run_private_chunks(void *argument, int32_t worker, int64_t first, int64_t end) {
    const private_chunks *all = argument;
    chunk part = all->whole;
    part.panel_strips = 1;
    for (; first < end; first += all->vectors) {
        int64_t place = holds_all_tokens(part.sizes) ? first : worker * all->vectors;
        choose_tokens(&part, first, um_min(first + all->vectors, end),
                      all->workspace + private_bytes(part.sizes, place));
        pack_pieces(&part, 0, 0, part.many.vectors * part.sizes->slabs);
        multiply_strips(&part, 0, 0, part.sizes->strips);
    }
}

/* The vectors in a thread's own chunks, or 0 if it is better to share chunks. */
static int64_t private_vectors(const layout *sizes, int64_t lanes, int32_t threads) {
    int64_t room = holds_all_tokens(sizes) ? MOST_PRIVATE_BYTES
                                           : um_min(MOST_PRIVATE_BYTES, sizes->bytes / threads);
    int64_t most = room / private_bytes(sizes, 1);
    int64_t vectors = most ? even_part(um_ceil_div(sizes->vectors, threads), most) : 0;
    return vectors * lanes * OUTPUTS_PER_TOKEN * threads >= sizes->strips * UM_STRIP && vectors > 1
               ? vectors
               : 0;
}

void um_many_run(const um_job *job, const um_many_kernel *kernel, const um_cpu_product *product) {
    const layout sizes = lay_out(kernel, product);
    const chunk whole = chunk_of(kernel, product, &sizes);
    int64_t tokens = um_min(sizes.vectors * kernel->lanes, UM_MOST_CHUNK_TOKENS);
    int32_t threads = um_threads_for(job->call, product->n * product->k * tokens, THREAD_PRODUCTS);
    int64_t vectors = private_vectors(&sizes, kernel->lanes, threads);
    if (vectors)
        um_parallel_ranges(job->call, threads, sizes.vectors, vectors, run_private_chunks,
                           &(private_chunks){whole, vectors, um_buffer_pointer(job->workspace)});
    else
        run_shared_chunks(job, whole, threads);
}

void um_many_pack(const um_many_kernel *kernel, const um_cpu_product *product, int64_t vector,
                  void *packed) {
    const layout sizes = measure(kernel, product);
    chunk part = chunk_of(kernel, product, &sizes);
    choose_tokens(&part, 0, sizes.vectors, packed);
    pack_pieces(&part, 0, vector * sizes.slabs, (vector + 1) * sizes.slabs);
}

void um_many_multiply(const um_many_kernel *kernel, const um_cpu_product *product, void *packed,
                      int64_t first, int64_t end, int64_t panel_strips, void *sums) {
    const layout sizes = measure(kernel, product);
    chunk part = chunk_of(kernel, product, &sizes);
    choose_tokens(&part, 0, sizes.vectors, packed);
    part.panel_strips = panel_strips;
    part.sums = sums;
    multiply_strips(&part, 0, first, end);
}
