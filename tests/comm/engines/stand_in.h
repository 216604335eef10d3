/* A GPU with the host's memory and one stream, which is a thread; and an NCCL for it. Each rank is
 * a process. */
#ifndef UM_TESTS_ENGINES_STAND_IN_H
#define UM_TESTS_ENGINES_STAND_IN_H

#include "core/base.h"

#define STAND_IN_EXPORT __attribute__((visibility("default")))

/* Ends the process unless the rule holds. */
void stand_in_require(bool holds, const char *rule);
bool stand_in_is_current(void);
void stand_in_enqueue(void (*work)(void *argument), void *argument);
void stand_in_drain(void);

#endif
