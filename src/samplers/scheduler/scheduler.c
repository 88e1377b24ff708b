#include "samplers/scheduler/scheduler.h"

#include "runtime/control.h"
#include "runtime/process.h"
#include "samplers/proc_text.h"

#include <sys/syscall.h>
#include <unistd.h>

static struct spool_stream stream;
static int64_t namespace_offset_ns;

static int64_t read_namespace_offset(void)
{
    char *end;
    const char *line = proc_find(proc_read("/proc/self/timens_offsets"), "monotonic");
    int64_t seconds = line ? strtoll(line, &end, 10) : 0;
    return line ? seconds * NS_PER_S + strtoll(end, NULL, 10) : 0;
}

bool kernel_stream_open(const struct settings *settings)
{
    if (!settings->kernel_enabled || stream.buffer)
        return stream.buffer;
    if (settings->mode == MODE_PROFILE) {
        sampler_lacks(true, "the kernel's events", "a profile keeps no timeline");
        return false;
    }
    namespace_offset_ns = read_namespace_offset();
    return spool_stream_open(&traced_process.writer, &stream, SPOOL_KERNEL_STREAM);
}

void kernel_stream_append(enum spool_record_type type, const struct spool_field *fields,
                          size_t count)
{
    if (!traced_process.is_over && traced_process.phase == PHASE_RECORDING)
        control_append(&stream, type, fields, count);
}

/* By a system call, since a preloaded library may bend libc's clock. */
struct kernel_clock kernel_clock_now(void)
{
    enum { ATTEMPTS = 3 };
    struct kernel_clock best = {0};
    uint64_t least = UINT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct timespec now;
        uint64_t before = runtime_now();
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
        uint64_t took = runtime_now() - before;
        if (took < least)
            best = (struct kernel_clock){
                (uint64_t)(now.tv_sec * NS_PER_S + now.tv_nsec - namespace_offset_ns),
                before + took / 2};
        least = MIN(least, took);
    }
    return best;
}

uint64_t kernel_clock_ticks(struct kernel_clock clock, uint64_t kernel_ns)
{
    double later_ms = (double)(int64_t)(kernel_ns - clock.kernel_ns) / NS_PER_MS;
    return clock.ticks + (uint64_t)(int64_t)(later_ms * (double)traced_process.ticks_per_ms);
}
