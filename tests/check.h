/* Counted checks, for the test programs in this folder. */
#ifndef UM_TESTS_CHECK_H
#define UM_TESTS_CHECK_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

static int checks_passed, checks_failed;

__attribute__((format(printf, 3, 4))) static inline bool check_at(int line, bool holds,
                                                                  const char *format, ...) {
    checks_passed += holds;
    checks_failed += !holds;
    if (holds)
        return true;
    va_list values;
    va_start(values, format);
    printf("FAIL line %d: ", line);
    vprintf(format, values);
    putchar('\n');
    va_end(values);
    return false;
}

#define CHECK(condition) check_at(__LINE__, condition, "%s", #condition)
#define CHECK_THAT(condition, ...) check_at(__LINE__, condition, __VA_ARGS__)

/* The program's exit status. */
static inline int report_checks(void) {
    printf("%d passed, %d failed\n", checks_passed, checks_failed);
    return checks_failed || !checks_passed;
}

#endif
