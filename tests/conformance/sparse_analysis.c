/* Analyses for the runs of sparse cases. */
#include <stdio.h>
#include <stdlib.h>

#include "sparse_matrix.h"

/* A run is planned, twice perhaps, before it is made, and one analysis serves all those calls. */
static struct {
    bool awaits_run;
    char case_name[NAME_BYTES];
    const um_tensor *tensors;
    const char *kernel;
    um_device device;
    um_sparse_analysis analysis;
} held;

static void require_guarded(const test_case *test, const um_call *memory, uint8_t garbage) {
    if (workspace_is_guarded(held.device, memory, garbage))
        return;
    printf("FAIL %s: the analysis wrote outside its memory or its workspace\n", test->name);
    exit(EXIT_FAILURE);
}

static um_status make(analyzer analyze, const test_case *test, const um_tensor *tensors,
                      um_call call) {
    const uint8_t garbage = call.threads ? 0x5a : 0xff;
    call.workspace = NULL;
    call.workspace_offset_bytes = call.workspace_bytes = 0;
    um_plan plan = {.size = sizeof plan};
    um_status status = analyze(test, tensors, &held.analysis, &call, &plan);
    if (status != UM_OK)
        return status;
    const um_call memory = workspace_add(held.device, call, held.analysis.memory_bytes, garbage);
    held.analysis.memory = memory.workspace;
    held.analysis.memory_offset_bytes = memory.workspace_offset_bytes;
    call = workspace_add(held.device, call, plan.workspace_bytes, garbage);
    status = analyze(test, tensors, &held.analysis, &call, NULL);
    if (status == UM_OK)
        status = um_stream_wait(held.device, NULL);
    if (status == UM_OK) {
        require_guarded(test, &memory, garbage);
        require_guarded(test, &call, garbage);
    }
    um_memory_free(held.device, call.workspace); /* after a device fault this fails too */
    return status;
}

void free_last_analysis(void) {
    um_memory_free(held.device, held.analysis.memory);
    held.analysis.memory = NULL;
}

um_status analysis_for_run(analyzer analyze, const test_case *test, const um_tensor *tensors,
                           const um_call *call, const um_plan *plan,
                           const um_sparse_analysis **analysis) {
    um_status status = UM_OK;
    if (!held.awaits_run || held.tensors != tensors || held.kernel != call->kernel ||
        strcmp(held.case_name, test->name) != 0) {
        free_last_analysis();
        memcpy(held.case_name, test->name, sizeof held.case_name);
        held.tensors = tensors;
        held.kernel = call->kernel;
        held.device = tensors[0].device;
        held.analysis = (um_sparse_analysis){.size = sizeof held.analysis};
        status = make(analyze, test, tensors, *call);
    }
    held.awaits_run = plan && status == UM_OK;
    *analysis = &held.analysis;
    return status;
}
