/* Shows that the simulator finds the faults that it is there to find. The kernel passes values
 * between waves through an asynchronous copy; the argument names a step to leave out. */
#include <stdio.h>

#include "kernel/kernel.h"

enum { THREADS = 128, WORDS = THREADS * 4 };

UM_KERNEL(THREADS, 1)
reverse(UM_BUFFER(const uint8_t, in), UM_BUFFER(um_u32x4, out), UM_ARGS(char)) {
    const char *omitted = UM_GIVEN_ARGS;
    const int64_t thread = um_thread();
    um_copy_async(UM_GIVEN_SHARED + thread * 16, UM_AT(in) + thread * 16, true);
    um_copy_close_batch();
    if (strcmp(omitted, "wait") != 0)
        um_copy_wait(0);
    if (strcmp(omitted, "barrier") != 0 && (strcmp(omitted, "some_threads") != 0 || thread > 5))
        um_barrier();
    UM_AT(out)[thread] = ((const um_u32x4 *)UM_GIVEN_SHARED)[THREADS - 1 - thread];
    um_copy_wait(0);
}

int main(int argc, char **argv) {
    static um_u32x4 in[THREADS], out[THREADS];
    for (int i = 0; i < WORDS; i++)
        in[i / 4].at[i % 4] = (uint32_t)i;
    void *parameters[] = {in, out, argv[argc - 1]};
    sim_run(&(sim_grid){.kernel = (void (*)(void))reverse,
                        .parameters = parameters,
                        .parameter_count = 3,
                        .blocks = 1,
                        .threads = THREADS,
                        .cluster = 1,
                        .wave = UM_WAVE,
                        .shared_bytes = sizeof in});
    int wrong = 0;
    for (int i = 0; i < WORDS; i++)
        wrong += out[i / 4].at[i % 4] != in[THREADS - 1 - i / 4].at[i % 4];
    puts(wrong ? "wrong result" : "right result");
    return 0;
}
