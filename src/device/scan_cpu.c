/* Memory moves in whole cache lines, so one load from each brings in every byte at the least
 * cost. Several streams at once keep more lines in flight than the prefetchers do for one. */
#include "core/threads.h"
#include "device/scan.h"

enum { LINE_BYTES = 64, STREAMS = 8, LEAST_LINES = 256 };

static void read_lines(void *argument, int32_t worker, int64_t first, int64_t end) {
    const volatile uint8_t *bytes = argument;
    int64_t stream_lines = (end - first) / STREAMS;
    for (int64_t line = first; line < first + stream_lines; line++)
        for (int stream = 0; stream < STREAMS; stream++)
            (void)bytes[(line + stream * stream_lines) * LINE_BYTES];
    for (int64_t line = first + STREAMS * stream_lines; line < end; line++)
        (void)bytes[line * LINE_BYTES];
}

void um_scan_cpu(const um_call *call, const uint8_t *bytes, int64_t count) {
    int64_t lines = um_ceil_div(count, LINE_BYTES);
    int32_t threads = um_threads_for(call, lines, LEAST_LINES);
    um_parallel_ranges(call, threads, lines, LEAST_LINES, read_lines, (void *)bytes);
    (void)((
        const volatile uint8_t *)bytes)[count - 1]; /* a line more, if the start is inside one */
}
