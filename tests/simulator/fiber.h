/* Stacks to switch between, in a way that ASan can follow. ucontext would do, but it makes a
 * system call at each switch, and a test makes a hundred million. x86-64 only. */
#ifndef UM_SIMULATOR_FIBER_H
#define UM_SIMULATOR_FIBER_H

#include <stddef.h>

typedef struct {
    void *stack_pointer;
    const void *stack;
    size_t stack_bytes;
} fiber;

/* `body` starts at the first fiber_resume, and never returns. */
void fiber_create(fiber *made, void (*body)(void));
/* Runs the fiber until it yields. */
void fiber_resume(fiber *which);
void fiber_yield(void);

#endif
