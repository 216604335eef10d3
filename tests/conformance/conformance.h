#ifndef UM_TESTS_CONFORMANCE_H
#define UM_TESTS_CONFORMANCE_H

/* Runs every case on every kernel of one device that fits it.
 *
 *   --device cpu|cuda:N
 *   --filter TEXT        only tests whose "operation/kernel/case" holds TEXT; the kernel "auto"
 *                        is the library's own choice
 *   --size small|full    small suits simulators and sanitizers; full adds real layer sizes
 *   --verbose            names each test before it runs
 *
 * Returns 0 if all passed, 77 if the device is missing, and 1 otherwise. */
int um_conformance_main(int argc, char **argv);

#endif
