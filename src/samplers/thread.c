#include "samplers/thread.h"

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "runtime/process.h"
#include "runtime/thread_state.h"
#include "samplers/sampler.h"
#include "spool/directory.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A rate over less time than this would be mostly the kernel's rounding. */
#define MIN_CLOSING_INTERVAL_NS (20 * NS_PER_MS)

static struct source {
    const struct sampler *sampler;
    uint64_t period_ns; /* 0 while closed */
    uint64_t sampled_ns, due_ns;
} sources[] = {
    {.sampler = &node_sampler}, {.sampler = &process_sampler}, {.sampler = &disk_sampler}};

static struct {
    pthread_t thread;
    atomic_bool running;
    _Atomic uint32_t stop; /* a futex */
    uint64_t flush_period_ns;
    struct spool_stream stream;
    uint64_t round_ticks;
    uint32_t series_count;
} sampling;

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

uint32_t series_define(const struct metric *metric, const char *device)
{
    uint32_t id = ++sampling.series_count;
    runtime_define(SPOOL_SERIES,
                   SPOOL_FIELDS(FIELD_NUMBER(id), FIELD_NUMBER(metric->group),
                                FIELD_NUMBER(metric->scope), FIELD_TEXT(metric->name),
                                FIELD_TEXT(metric->unit), FIELD_TEXT(metric->description),
                                FIELD_TEXT(device), FIELD_NUMBER(bits_of(metric->peak))));
    return id;
}

void series_add(uint32_t series, double value)
{
    spool_stream_append(&traced_process.writer, &sampling.stream, SPOOL_SAMPLE,
                        SPOOL_FIELDS(FIELD_NUMBER(series), FIELD_NUMBER(sampling.round_ticks),
                                     FIELD_NUMBER(bits_of(value))));
}

void sampler_report_unreadable(const char *path)
{
    char text[256];
    text_format(text, sizeof text, "%s was not sampled: %s", path, strerror(errno));
    runtime_add_note(false, text);
}

static void take_sample(struct source *source)
{
    if (traced_process.phase != PHASE_RECORDING)
        return;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    sampling.round_ticks = runtime_now();
    source->sampler->sample(source->sampled_ns ? (double)(now - source->sampled_ns) / NS_PER_S : 0);
    source->sampled_ns = now;
}

/* The next multiple of the period after `now`, so that a late wake-up causes no burst. */
static uint64_t next_due(uint64_t due, uint64_t period, uint64_t now)
{
    return due + ((now - due) / period + 1) * period;
}

static void sleep_until(uint64_t wake_ns)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    uint64_t left = wake_ns - MIN(now, wake_ns);
    struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};
    syscall(SYS_futex, &sampling.stop, FUTEX_WAIT_PRIVATE, 0, &timeout, NULL, 0);
}

static void *run(void *unused)
{
    (void)unused;
    this_thread.note = NOTE_BUSY;
    pthread_setname_np(pthread_self(), "sysprof");
    uint64_t start = clock_ns(CLOCK_MONOTONIC), flush_due = start + sampling.flush_period_ns;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i].due_ns = start + sources[i].period_ns;

    while (!sampling.stop) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC), wake = UINT64_MAX;
        for (struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
            if (!source->period_ns)
                continue;
            if (now >= source->due_ns) {
                take_sample(source);
                source->due_ns = next_due(source->due_ns, source->period_ns, now);
            }
            wake = MIN(wake, source->due_ns);
        }
        if (now >= flush_due) {
            process_heartbeat();
            flush_due = next_due(flush_due, sampling.flush_period_ns, now);
        }
        sleep_until(MIN(wake, flush_due));
    }
    return NULL;
}

/* The first rank to make the node's file samples the node. That needs no communication. */
static bool claim_node(const char *spool_directory)
{
    char host[HOST_NAME_SIZE], path[PATH_MAX];
    host_name(host);
    for (char *slash = host; (slash = strchr(slash, '/'));)
        *slash = '_';
    return text_format(path, sizeof path, "%s/" SPOOL_NODE_PREFIX "%s", spool_directory, host) &&
           file_create(path, "", 0);
}

static void open_sources(const struct settings *settings, const char *spool_directory)
{
    if (!spool_stream_open(&traced_process.writer, &sampling.stream, SPOOL_SAMPLES_STREAM))
        return;
    bool samples_node = claim_node(spool_directory);
    for (struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        if (source->sampler->scope == SCOPE_PROCESS || samples_node)
            source->period_ns = (uint64_t)source->sampler->open(settings);
        if (source->period_ns)
            take_sample(source);
    }
}

static void close_sources(void)
{
    for (struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        if (!source->period_ns)
            continue;
        if (clock_ns(CLOCK_MONOTONIC) - source->sampled_ns >= MIN_CLOSING_INTERVAL_NS)
            take_sample(source);
        source->sampler->close();
        source->period_ns = 0;
    }
}

void sampler_thread_start(const struct settings *settings, const char *spool_directory)
{
    sampling.flush_period_ns = (uint64_t)settings->flush_period_ns;
    open_sources(settings, spool_directory);

    /* The application's signals must go to its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&sampling.thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    sampling.running = error == 0;
    if (error) {
        char text[128];
        text_format(text, sizeof text, "the sampler thread did not start: %s", strerror(error));
        runtime_add_note(true, text);
        close_sources();
    }
}

void sampler_thread_stop(void)
{
    if (!atomic_exchange(&sampling.running, false))
        return;
    sampling.stop = 1;
    syscall(SYS_futex, &sampling.stop, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    pthread_join(sampling.thread, NULL);
    close_sources();
}
