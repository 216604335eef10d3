/* `grouped_linear`: gather, multiply, and put back. */
#include "moe/gpu/launch.h"
#include "moe/gpu/sorted.h"

typedef struct {
    um_sorted sorted;
    um_sorted_step step;
} grouped_plan;

static grouped_plan make_plan(const um_job *base) {
    const um_persistent_kernel *kernel = base->variant;
    const um_grouped_job *job = (const um_grouped_job *)base;
    const um_expert_weights *weights = &job->weights;
    um_sorted sorted = um_sorted_of(base, &job->routing, job->dtype, kernel);
    um_listed_product product = um_sorted_product(&sorted, weights, job->backward);
    if (!job->backward || job->routing.top_k == 1) /* nothing is summed, so it rounds only once */
        product.out_dtype = job->dtype;
    product.in = um_sorted_rows(&sorted, job->backward ? weights->n : weights->k, job->dtype);
    product.out =
        um_sorted_rows(&sorted, job->backward ? weights->k : weights->n, product.out_dtype);
    return (grouped_plan){sorted, {kernel, product}};
}

bool um_grouped_fits(const um_job *base) {
    const grouped_plan plan = make_plan(base);
    return um_step_fits(&plan.step);
}

int64_t um_grouped_workspace(const um_job *base) { return make_plan(base).sorted.workspace_bytes; }

um_status um_grouped_run(const um_job *base) {
    const um_grouped_job *job = (const um_grouped_job *)base;
    const int64_t top_k = job->routing.top_k;
    grouped_plan plan = make_plan(base);
    const um_combination into = {.out = job->out,
                                 .rows = job->backward ? job->routing.tokens : plan.sorted.pairs,
                                 .row_pairs = job->backward ? top_k : 1};
    UM_TRY(um_sorted_gather(&plan.sorted, job->in, job->backward ? 1 : top_k, &plan.step));
    UM_TRY(um_sorted_multiply(&plan.step));
    return um_sorted_combine(&plan.sorted, &plan.step, &into);
}
