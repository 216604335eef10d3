/* The simulator as a back end for UM_TARGET. */
#include "backend.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "copy_engine.h"
#include "core/floats.h"
#include "device/device.h"
#include "kernel/targets.h"
#include "simulator.h"

/* Few enough that small cases give blocks of many rows, and enough that they split k. */
enum { UNITS = 6 };

void (*sim_watch_launch)(const um_launch *launch);
uint32_t sim_added_features;

static um_status count(int32_t *devices) {
    *devices = 1;
    return UM_OK;
}

static um_status open_simulated(um_context *context) {
    context->target = UM_TARGET;
    context->features =
        sim_added_features | (UM_TARGET_HAS_TILE(UM_TARGET) ? UM_MATRIX : 0) |
        (UM_TARGET == UM_TARGET_CDNA4 ? UM_SCALED_MFMA : 0) |
        (UM_TARGET == UM_TARGET_SM90 ? UM_CLUSTERS | UM_BLAS | UM_BLAS_BF16 | UM_HOPPER : 0);
    context->info = (um_device_info){.evidence = UM_EVIDENCE_SIMULATOR,
                                     .units = UNITS,
                                     .wave_width = UM_TARGET_WAVE(UM_TARGET),
                                     .name = "simulator"};
    for (int size = 1; size <= UM_MAX_CLUSTER; size++)
        context->cluster_blocks[size] = UNITS / size * size;
    return UM_OK;
}

static um_status launch_simulated(const um_context *context, const um_launch *launch,
                                  void *stream) {
    void *parameters[UM_MAX_BUFFERS + 1];
    for (int i = 0; i < launch->buffer_count; i++)
        parameters[i] = um_buffer_pointer(launch->buffers[i]);
    parameters[launch->buffer_count] = (void *)launch->args;
    sim_grid grid = {
        .kernel = (void (*)(void))dlsym(RTLD_DEFAULT, launch->function),
        .parameters = parameters,
        .parameter_count = launch->buffer_count + 1,
        .blocks = (int)launch->blocks,
        .threads = launch->threads,
        .cluster = (int)um_max(launch->cluster, 1),
        .wave = UM_TARGET_WAVE(UM_TARGET),
        .shared_bytes = launch->shared_bytes,
        .overlaps = launch->overlaps && UM_TARGET == UM_TARGET_SM90,
        .meets_peers = launch->meets_peers,
    };
    if (!grid.kernel)
        sim_fault("a launch of a kernel that this target lacks");
    if (grid.shared_bytes > UM_TARGET_SHARED_BYTES(UM_TARGET))
        sim_fault("more shared memory than the target has");
    if (grid.cluster > 1 && !(context->features & UM_CLUSTERS))
        sim_fault("a cluster on a target that has none");
    if (sim_watch_launch)
        sim_watch_launch(launch);
    sim_run(&grid);
    return UM_OK;
}

/* Stands in for the vendor's BLAS. */
static um_status multiply_bytes(const um_product *p) {
    const int8_t *a = um_buffer_pointer(p->a), *b = um_buffer_pointer(p->b);
    if (!p->b_is_transposed || p->bias.base || p->k % 16 || p->n % 4)
        sim_fault("a product of bytes that BLAS does not take");
    for (int64_t i = 0; i < p->m * p->n; i++) {
        int32_t sum = 0;
        for (int64_t d = 0; d < p->k; d++)
            sum += a[i / p->n * p->k + d] * b[i % p->n * p->k + d];
        ((int32_t *)um_buffer_pointer(p->out))[i] = sum;
    }
    return UM_OK;
}

static um_status multiply(const um_context *context, const um_product *p, void *stream) {
    if (p->dtype == UM_I8)
        return multiply_bytes(p);
    const void *a = um_buffer_pointer(p->a), *b = um_buffer_pointer(p->b),
               *bias = um_buffer_pointer(p->bias);
    for (int64_t i = 0; i < p->m; i++)
        for (int64_t j = 0; j < p->n; j++) {
            double sum = bias ? um_load_float(bias, p->dtype, j) : 0;
            for (int64_t d = 0; d < p->k; d++)
                sum += (double)um_load_float(a, p->dtype, i * p->k + d) *
                       um_load_float(b, p->dtype, p->b_is_transposed ? j * p->k + d : d * p->n + j);
            um_store_float(um_buffer_pointer(p->out), p->dtype, i * p->n + j, (float)sum);
        }
    return UM_OK;
}

static um_status map_tiles(const um_context *context, const um_tiled_array *array,
                           um_tile_map *map) {
    sim_tile_map made = {um_buffer_pointer(array->buffer), array->rows, array->row_bytes,
                         array->box_rows};
    if ((uintptr_t)made.base % 16 || made.row_bytes % 16 || made.box_rows > 256)
        sim_fault("an array that the copy engine cannot read");
    memcpy(map, &made, sizeof made);
    return UM_OK;
}

um_backend_ops sim_backend(void) {
    um_backend_ops simulated = um_cpu_backend; /* its memory is the host's */
    simulated.count = count;
    simulated.open = open_simulated;
    simulated.launch = launch_simulated;
    simulated.multiply = multiply;
    simulated.map_tiles = map_tiles;
    return simulated;
}

void sim_install_backend(void) {
    static um_backend_ops simulated;
    simulated = sim_backend();
    um_backend_replace(UM_CUDA, &simulated);
}
