#include "core/simd/portable.h"

enum { LOOKUP_ROUNDS = false, SLAB_WORDS = 128, PANEL_STRIPS = 2, OUTER_ROWS = 4 };

#include "linear/cpu/words_f32.h"

#include "linear/cpu/few_body.h"
#include "linear/cpu/kernels.h"
#include "linear/cpu/outer_body.h"

UM_INLINE void look_up(const um_table *table, const uint8_t *bytes, bool rounded,
                       um_vec words[GROUP_WORD_VECTORS]) {
    um_table_decode(table, bytes, 1, words);
}

UM_INLINE void reorder(um_vec words[GROUP_WORD_VECTORS], bool rounded) {}

um_status um_linear_few_portable(const um_job *job) { return um_few_run(job, &few_kernel); }
um_status um_linear_many_portable(const um_job *job) { return um_many_run(job, &many_kernel); }
int64_t um_linear_many_portable_bytes(const um_job *job) {
    return um_many_workspace(job, &many_kernel);
}
