#include "xla/request.h"

#include <inttypes.h>

enum { TARGET, PRESENT, RESULTS, HEAD };

um_status um_xla_request_read(const int64_t *settings, int64_t setting_count,
                              const um_tensor *given, int64_t given_count,
                              um_xla_request *request) {
    if (!settings || setting_count < HEAD || (given_count && !given))
        return um_fail(UM_INVALID,
                       "the call has no target and masks in its settings, or no tensors");
    const um_xla_target *target = um_xla_target_at(settings[TARGET]);
    if (!target)
        return um_fail(UM_UNSUPPORTED, "target %" PRId64 " is unknown to Unmoat %s; upgrade it",
                       settings[TARGET], um_version());
    if (setting_count != HEAD + target->setting_count)
        return um_fail(UM_INVALID, "%s takes %d settings, not %" PRId64, target->name,
                       HEAD + target->setting_count, setting_count);
    const uint64_t present = (uint64_t)settings[PRESENT], results = (uint64_t)settings[RESULTS];
    if (present >> target->tensor_count || results & ~present ||
        __builtin_popcountll(present) != given_count)
        return um_fail(UM_INVALID,
                       "masks %#" PRIx64 " and %#" PRIx64 " do not describe %" PRId64
                       " of the %d tensors of %s",
                       present, results, given_count, target->tensor_count, target->name);

    const um_tensor *next[2] = {given, given + __builtin_popcountll(present & ~results)};
    for (int i = 0; i < target->tensor_count; i++)
        request->tensors[i] = present >> i & 1 ? *next[results >> i & 1]++ : (um_tensor){0};
    request->target = target;
    request->settings = settings + HEAD;
    request->call = (um_call){.size = sizeof(um_call)};
    return UM_OK;
}

um_status um_xla_perform(um_xla_request *request, um_plan *plan) {
    request->tensors_taken = request->settings_taken = 0;
    return request->target->perform(request, plan);
}

um_status um_xla_plan(const int64_t *settings, int64_t setting_count, const um_tensor *tensors,
                      int64_t tensor_count, um_plan *plan) {
    um_xla_request request;
    UM_TRY(um_check_struct("plan", plan, sizeof *plan));
    UM_TRY(um_xla_request_read(settings, setting_count, tensors, tensor_count, &request));
    return um_xla_perform(&request, plan);
}

const char *um_xla_target_name(int32_t index) {
    const um_xla_target *target = um_xla_target_at(index);
    return target ? target->name : NULL;
}
