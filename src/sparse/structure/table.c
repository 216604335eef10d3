#include "sparse/structure/job.h"

static int64_t workspace(const um_job *base) {
    const um_structure_job *job = (const um_structure_job *)base;
    return job->task->workspace ? job->task->workspace(job) : 0;
}

/* An analysis and a check leave what they find in the job. */
static um_status run(const um_job *base) {
    um_structure_job *job = (um_structure_job *)base;
    return job->task->run(job);
}

static int64_t reference_workspace(const um_job *base) {
    const um_structure_job *job = (const um_structure_job *)base;
    return job->task->reference ? um_structure_reference_bytes(job) : workspace(base);
}

static um_status run_reference(const um_job *base) {
    const um_structure_job *job = (const um_structure_job *)base;
    return job->task->reference ? job->task->reference(job) : run(base);
}

static const um_kernel cpu_kernels[] = {
    {.name = "portable", .workspace = workspace, .run = run},
    {.name = "reference", .workspace = reference_workspace, .run = run_reference},
    {0},
};

static const um_kernel gpu_kernels[] = {
    {.name = "portable", .workspace = workspace, .run = run},
    {0},
};

const um_kernel_tables um_sparse_structure_tables = {cpu_kernels, gpu_kernels};
