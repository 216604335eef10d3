/* Compares our declarations of NCCL with the real header. */
#include <nccl.h>

#include "../../check.h"
#include "comm/engines/nccl_library.h"

#define CONSTANT(name, value, theirs) CHECK_THAT((int)(theirs) == (value), #theirs);
// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define FUNCTION(result, name, parameters)                                                         \
    CHECK_THAT(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define MEMBER(name) CHECK(offsetof(um_nccl_config, name) == offsetof(ncclConfig_t, name))
#define IS_UNSIGNED(type) CHECK_THAT(__builtin_types_compatible_p(type, unsigned), #type)

int main(void) {
    UM_NCCL_CONSTANTS(CONSTANT)
    UM_NCCL_FUNCTIONS(FUNCTION)
    IS_UNSIGNED(ncclResult_t);
    IS_UNSIGNED(ncclDataType_t);
    IS_UNSIGNED(ncclRedOp_t);
    CHECK(sizeof(ncclUniqueId) == 128);
    MEMBER(size);
    MEMBER(magic);
    MEMBER(version);
    MEMBER(blocking);
    const um_nccl_config ours = UM_NCCL_NOT_BLOCKING;
    const ncclConfig_t theirs = NCCL_CONFIG_INITIALIZER;
    CHECK(ours.magic == theirs.magic && ours.version == NCCL_VERSION(2, 14, 0));
    return report_checks();
}
