/* `moe` over sorted pairs. The products leave f32, so only z and the result are rounded. */
#include "moe/gpu/launch.h"
#include "moe/gpu/sorted.h"

/* Forward: x to h, then z to the pairs' results.
 * Backward: x to h, grad_y to grad_z, then grad_h to the pairs' parts of grad_x. */
typedef struct {
    const um_moe_job *job;
    um_sorted sorted;
    um_sorted_step gate_up, down, gate_up_back;
    um_buffer z; /* for a product that activates, and so leaves no h */
} moe_plan;

/* Each product's input is spent before the next is written, so they share their room. */
static moe_plan make_plan(const um_job *base) {
    const um_persistent_kernel *kernel = base->variant;
    const um_moe_job *job = (const um_moe_job *)base;
    const int64_t hidden = job->hidden, inner = job->inner;
    um_sorted sorted = um_sorted_of(base, &job->routing, job->dtype, kernel);
    um_listed_product gate_up = um_sorted_product(&sorted, &job->gate_up, false);
    um_listed_product down = um_sorted_product(&sorted, &job->down, job->backward);
    um_listed_product back = um_sorted_product(&sorted, &job->gate_up, true);
    gate_up.in = down.in = back.in =
        um_sorted_rows(&sorted, um_max(hidden, job->backward ? 2 * inner : inner), job->dtype);
    gate_up.out = back.out = um_sorted_rows(&sorted, um_max(hidden, 2 * inner), UM_F32);
    down.out = job->backward ? um_sorted_rows(&sorted, inner, UM_F32) : gate_up.out;
    const um_buffer z = um_sorted_rows(&sorted, job->backward ? 0 : inner, job->dtype);
    return (moe_plan){job, sorted, {kernel, gate_up}, {kernel, down}, {kernel, back}, z};
}

bool um_moe_fits(const um_job *base) {
    const moe_plan plan = make_plan(base);
    return um_step_fits(&plan.gate_up) && um_step_fits(&plan.down) &&
           (!plan.job->backward || um_step_fits(&plan.gate_up_back));
}

int64_t um_moe_workspace(const um_job *base) { return make_plan(base).sorted.workspace_bytes; }

static um_status activate(const moe_plan *plan) {
    um_rows_args args = um_sorted_args(&plan->sorted, plan->job->inner);
    args.gating = plan->job->gating;
    args.step_order = um_step_order_of(&plan->down);
    um_launch launch = um_rows_launch("combine", "um_activate_rows", &args, plan->sorted.pairs);
    UM_SET_BUFFERS(launch, plan->gate_up.product.out, plan->down.product.in);
    return um_job_launch(&plan->job->job, &launch);
}

static um_status differentiate(const moe_plan *plan) {
    const um_moe_job *job = plan->job;
    um_rows_args args = um_sorted_args(&plan->sorted, job->inner);
    args.gating = job->gating;
    args.hidden = job->hidden;
    args.row_blocks = 1;
    args.gamma_dtype = job->gamma_dtype;
    args.grad_gamma_dtype = job->grad_gamma_dtype;
    um_launch launch =
        um_rows_launch("combine", "um_differentiate_rows", &args, plan->sorted.pairs);
    launch.shared_bytes = UM_MOE_THREADS * sizeof(float);
    UM_SET_BUFFERS(launch, job->routing.ids, plan->sorted.places, job->gammas,
                   plan->gate_up.product.out, plan->down.product.out, job->grad_y, job->down.bias,
                   plan->gate_up_back.product.in, job->grad_gammas);
    return um_job_launch(&job->job, &launch);
}

/* Leaves z as the input of `down`. */
static um_status multiply_and_activate(moe_plan *plan) {
    um_listed_product *first = &plan->gate_up.product, *second = &plan->down.product;
    if (!plan->gate_up.kernel->activates || !plan->job->gating.interleaved) {
        UM_TRY(um_sorted_multiply(&plan->gate_up));
        return activate(plan);
    }
    first->gating = &plan->job->gating;
    first->out_order = um_step_order_of(&plan->down);
    first->out = second->in = plan->z;
    return um_sorted_multiply(&plan->gate_up);
}

um_status um_moe_run(const um_job *base) {
    moe_plan plan = make_plan(base);
    const um_moe_job *job = plan.job;
    um_combination into = {
        .out = job->out, .rows = job->routing.tokens, .row_pairs = job->routing.top_k};
    UM_TRY(um_sorted_gather(&plan.sorted, job->x, job->routing.top_k, &plan.gate_up));
    if (!job->backward) {
        into.gammas = job->gammas;
        into.gamma_dtype = job->gamma_dtype;
        UM_TRY(multiply_and_activate(&plan));
        plan.down.product.list_is_settled = true;
        UM_TRY(um_sorted_multiply(&plan.down));
        return um_sorted_combine(&plan.sorted, &plan.down, &into);
    }
    UM_TRY(um_sorted_multiply(&plan.gate_up));
    UM_TRY(um_sorted_gather(&plan.sorted, job->grad_y, job->routing.top_k, &plan.down));
    UM_TRY(um_sorted_multiply(&plan.down));
    UM_TRY(differentiate(&plan));
    UM_TRY(um_sorted_multiply(&plan.gate_up_back));
    return um_sorted_combine(&plan.sorted, &plan.gate_up_back, &into);
}
