/* Covariance on the CPU, in f64 whatever the values are. */
#include "core/threads.h"
#include "dense/cpu/gram.h"
#include "dense/job.h"

typedef double um_real;
#define um_root sqrt
#include "dense/rule.h"

enum { RUN = 1024, LEAST_WORK = 1 << 16 };

typedef struct {
    const um_covariance_job *job;
    double *z, *gram, *weights;
    double total, factor;
} work;

static int64_t workspace_bytes(const um_job *job) {
    const um_covariance_args *args = &((const um_covariance_job *)job)->args;
    return ((args->rows + 1) * args->observations + args->rows * args->rows) *
           (int64_t)sizeof(double);
}

static void weigh(work *all) {
    const um_covariance_job *job = all->job;
    double reweighted = 0;
    for (int64_t i = 0; i < job->args.observations; i++) {
        const double count = um_weight_at(job, job->fweights, i);
        const double weight = um_weight_at(job, job->aweights, i);
        if (!um_weights_are_valid(count, weight) && job->bad_weights.base)
            *(int32_t *)um_buffer_pointer(job->bad_weights) = 1;
        all->weights[i] = count * weight;
        all->total += count * weight;
        reweighted += count * weight * weight;
    }
    all->factor = um_covariance_factor(all->total, reweighted, job->ddof);
}

/* By runs, so that the error does not grow with the count. */
static double mean_beyond(const work *all, const double *row, double centre) {
    const int64_t count = all->job->args.observations;
    double sum = 0, total = 0;
    for (int64_t first = 0; first < count; first += RUN) {
        double run_sum = 0, run_total = 0;
        for (int64_t i = first; i < um_min(first + RUN, count); i++) {
            run_sum += all->weights[i] * (row[i] - centre);
            run_total += all->weights[i];
        }
        sum += run_sum;
        total += run_total;
    }
    return sum / total;
}

static void centre_rows(void *argument, int32_t worker, int64_t first, int64_t end) {
    const work *all = argument;
    const um_covariance_job job = *all->job;
    const int64_t count = job.args.observations;
    for (int64_t row = first; row < end; row++) {
        double *z = all->z + row * count;
        for (int64_t i = 0; i < count; i++)
            z[i] = um_observed(&job, row, i);
        const double estimate = mean_beyond(all, z, 0);
        const um_mean mean = um_settle_mean(estimate, mean_beyond(all, z, estimate));
        for (int64_t i = 0; i < count; i++)
            z[i] = z[i] - mean.high - mean.low;
        for (int64_t i = 0; i < count && (job.fweights.base || job.aweights.base); i++)
            z[i] *= sqrt(all->weights[i]);
    }
}

static void finish(void *argument, int32_t worker, int64_t first, int64_t end) {
    const work *all = argument;
    for (int64_t i = first; i < end; i++)
        um_set_result(all->job, i, um_covariance_at(&all->job->args, all->gram, all->factor, i));
}

static um_status covary(const um_job *base) {
    const um_covariance_job *job = (const um_covariance_job *)base;
    const int64_t rows = job->args.rows, count = job->args.observations;
    const int64_t results = rows * rows >> job->args.is_complex;
    const um_call *call = base->call;
    work all = {.job = job, .z = um_buffer_pointer(base->workspace)};
    all.weights = all.z + rows * count;
    all.gram = all.weights + count;
    weigh(&all);
    um_parallel_ranges(call, um_threads_for(call, rows * count, LEAST_WORK), rows, 1, centre_rows,
                       &all);
    (*(const um_gram_kernel *)base->variant)(call, (um_gram){all.z, all.gram, rows, count});
    um_parallel_ranges(call, um_threads_for(call, results, LEAST_WORK), results, RUN, finish, &all);
    return UM_OK;
}

#define BY(product)                                                                                \
    .workspace = workspace_bytes, .run = covary, .variant = &(const um_gram_kernel) { product }

const um_kernel um_covariance_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "gram_avx2", .needs = UM_AVX2, BY(um_gram_avx2)},
#endif
    {.name = "gram_portable", BY(um_gram_portable)},
    {.name = "reference", BY(um_gram_reference)},
    {0},
};
