/* The command line, and the order of the operations. */
#include "conformance.h"

#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sparse_matrix.h"

enum { EXIT_SKIPPED = 77 };

static bool parse_device(const char *text, um_device *device) {
    size_t length = strcspn(text, ":");
    const char *name;
    for (int32_t backend = 0; (name = um_backend_name(backend)); backend++) {
        if (strlen(name) != length || strncmp(name, text, length) != 0)
            continue;
        char *end = NULL;
        long index = text[length] ? strtol(text + length + 1, &end, 10) : 0;
        *device = (um_device){backend, (int32_t)index};
        return index >= 0 && (!end || !*end);
    }
    return false;
}

static bool parse_option(test_suite *suite, const char *option, const char *value) {
    if (strcmp(option, "--device") == 0)
        return parse_device(value, &suite->device);
    if (strcmp(option, "--size") == 0) {
        suite->full = strcmp(value, "full") == 0;
        return suite->full || strcmp(value, "small") == 0;
    }
    suite->filter = value;
    return strcmp(option, "--filter") == 0;
}

static bool parse_arguments(test_suite *suite, int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--verbose") == 0) {
            suite->verbose = true;
            continue;
        }
        if (i + 1 == argc || !parse_option(suite, argv[i], argv[i + 1]))
            return false;
        i++;
    }
    return true;
}

/* Touching fresh pages costs more than most cases do, so freed memory is kept for the next. */
static void keep_freed_memory(void) {
#ifdef M_MMAP_MAX
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
#endif
}

int um_conformance_main(int argc, char **argv) {
    keep_freed_memory();
    test_suite suite = {.filter = ""};
    if (!parse_arguments(&suite, argc, argv)) {
        fprintf(stderr,
                "usage: %s [--device cpu|cuda:N] [--filter TEXT] [--size small|full] [--verbose]\n",
                argv[0]);
        return EXIT_FAILURE;
    }
    int32_t count;
    um_status status = um_device_count(suite.device.backend, &count);
    if (status == UM_UNAVAILABLE || (status == UM_OK && suite.device.index >= count)) {
        printf("skipped: %s\n", status == UM_OK ? "no device has that index" : um_last_error());
        return EXIT_SKIPPED;
    }
    um_device_info info = {.size = sizeof info};
    require_ok(um_device_describe(suite.device, &info));
    if (!*suite.filter) /* or OpenCL would compile programs that no case uses */
        require_ok(um_device_prepare(suite.device));
    printf("%s (%s, code %s): %s\n", info.name, info.architecture, info.code, info.features);
    /* Such a kernel is turned off, so no case would see it. */
    if (!*suite.filter && strstr(info.warning, "known-answer")) {
        printf("FAIL opening the device: %s\n", info.warning);
        suite.failed++;
    }

    test_random(&suite);
    test_quantize(&suite);
    test_stochastic(&suite);
    test_dequantize(&suite);
    test_cast(&suite);
    test_swizzle(&suite);
    test_blockwise(&suite);
    test_optimizer(&suite);
    test_covariance(&suite);
    test_linear(&suite);
    test_int8_codec(&suite);
    test_int8_linear(&suite);
    test_route(&suite);
    test_grouped_linear(&suite);
    test_moe(&suite);
    test_decoder(&suite);
    test_sparse_check(&suite);
    test_sparse_structure(&suite);
    test_sparse_scale(&suite);
    test_sparse_multiply(&suite);
    test_sparse_sample(&suite);
    test_sparse_add(&suite);
    test_sparse_product(&suite);
    test_sparse_solve(&suite);
    test_sparse_factor(&suite);
    free_last_analysis();

    if (!suite.passed && !suite.failed)
        printf("no test matches \"%s\"\n", suite.filter);
    printf("%d passed, %d failed\n", suite.passed, suite.failed);
    return suite.passed && !suite.failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
