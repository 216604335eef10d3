#include <inttypes.h>
#include <stdio.h>

#include "comm/collective.h"

static const char *const kinds[] = {
    [UM_KIND_BROADCAST] = "broadcast",   [UM_KIND_SCATTER] = "scatter",
    [UM_KIND_GATHER] = "gather",         [UM_KIND_ALL_GATHER] = "all_gather",
    [UM_KIND_ALL_TO_ALL] = "all_to_all", [UM_KIND_REDUCE] = "reduce",
    [UM_KIND_ALL_REDUCE] = "all_reduce", [UM_KIND_REDUCE_SCATTER] = "reduce_scatter",
    [UM_KIND_BARRIER] = "barrier",       [UM_KIND_SEND_RECV] = "send or recv",
};

static const char *const reductions[] = {[0] = "",
                                         [UM_SUM] = " (sum)",
                                         [UM_PROD] = " (prod)",
                                         [UM_MAX] = " (max)",
                                         [UM_MIN] = " (min)",
                                         [UM_AVG] = " (avg)"};

/* It takes any bits, since a peer's signature comes from memory that others write. */
um_signature_text um_signature_describe(um_signature signature) {
    const int kind = signature.kind;
    um_signature_text out = {"an unknown operation"};
    if (!kind || kind >= UM_COUNT(kinds) || signature.reduction >= UM_COUNT(reductions))
        return out;
    char root[32] = "";
    if (um_kind_has_root(kind))
        snprintf(root, sizeof root, " with root %d", signature.root);
    if (kind == UM_KIND_BARRIER)
        snprintf(out.text, sizeof out.text, "%s", kinds[kind]);
    else
        snprintf(out.text, sizeof out.text, "%s%s of %" PRId64 " %s%s", kinds[kind],
                 reductions[signature.reduction], signature.count,
                 um_dtype_name(signature.dtype & ~UM_BARE), root);
    return out;
}
