#ifndef UM_SPARSE_STRUCTURE_GPU_LAUNCH_H
#define UM_SPARSE_STRUCTURE_GPU_LAUNCH_H

#include "sparse/structure/entries.h"
#include "sparse/structure/gpu/kernels/structure_args.h"

int64_t um_gpu_expand_bytes(int64_t count);
um_status um_gpu_expand(const um_job *job, const um_entries *from, um_field lines,
                        um_buffer scratch);
int64_t um_gpu_pass_bytes(const um_job *job, const um_pass *pass);
um_status um_gpu_pass(const um_job *job, const um_pass *pass, um_buffer scratch);
int64_t um_gpu_near_pass_bytes(const um_job *job, const um_pass *pass);
um_status um_gpu_near_pass(const um_job *job, const um_pass *pass, um_buffer scratch);

UM_INLINE um_launch um_structure_launch_of(const char *module, const char *function, int64_t blocks,
                                           size_t shared_bytes, const um_step_args *args) {
    return (um_launch){.module = module,
                       .function = function,
                       .blocks = blocks,
                       .threads = UM_STEP_THREADS,
                       .shared_bytes = (int32_t)shared_bytes,
                       .overlaps = true,
                       .args = args,
                       .args_bytes = sizeof *args};
}

UM_INLINE um_status um_launch_step(const um_job *job, const char *module, const char *function,
                                   int64_t blocks, size_t shared_bytes, const um_step *step) {
    um_launch launch = um_structure_launch_of(module, function, blocks, shared_bytes, &step->args);
    const um_buffer *from = step->from, *to = step->to;
    UM_SET_BUFFERS(launch, from[0], from[1], from[2], from[3], to[0], to[1], to[2], to[3],
                   step->order, step->places);
    return um_job_launch(job, &launch);
}

#endif
