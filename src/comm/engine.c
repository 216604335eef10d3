#include "comm/engine.h"

#include <stdio.h>

um_status um_share_failure(um_group *group, um_status status) {
    if (status == UM_OK || status == UM_COMM_FAULT)
        return status;
    char cause[UM_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", um_last_error());
    return um_group_fail(group, "rank %d: %s", um_group_about(group)->rank, cause);
}
