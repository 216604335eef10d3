#include "fiber.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 4096, SAVED_REGISTERS = 6 };

/* Present only under ASan. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **, const void *, size_t);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *, const void **, size_t *);
// NOLINTEND(bugprone-reserved-identifier)

void fiber_swap_stacks(void **from, void *to);
__asm__(".pushsection .text\n"
        ".globl fiber_swap_stacks\n"
        "fiber_swap_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection");

static _Thread_local fiber home, *running;
static _Thread_local void (*fiber_body)(void);

static void switch_between(fiber *from, const fiber *to) {
    void *fake_stack = NULL;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_bytes);
    fiber_swap_stacks(&from->stack_pointer, to->stack_pointer);
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

static void start(void) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(NULL, &home.stack, &home.stack_bytes);
    fiber_body();
}

void fiber_create(fiber *made, void (*body)(void)) {
    char *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, GUARD_BYTES, PROT_NONE))
        abort();
    /* As if `start` were about to be returned to, with the alignment of a call. */
    void **top = (void **)(stack + STACK_BYTES) - 2;
    *top = (void *)start;
    *made = (fiber){(void *)(top - SAVED_REGISTERS), stack, STACK_BYTES};
    fiber_body = body;
}

void fiber_resume(fiber *which) {
    running = which;
    switch_between(&home, which);
}

void fiber_yield(void) { switch_between(running, &home); }
