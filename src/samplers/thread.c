#include "samplers/thread.h"

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "runtime/control.h"
#include "runtime/process.h"
#include "runtime/thread_state.h"
#include "samplers/sampler.h"
#include "samplers/series.h"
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
    atomic_bool running, stop;
    _Atomic uint32_t wakings; /* a futex */
} sampling;

static struct flush_timer {
    unsigned groups; /* none for the heartbeat */
    uint64_t period_ns, due_ns;
} flush_timers[4];

static void take_sample(struct source *source)
{
    if (traced_process.phase != PHASE_RECORDING || traced_process.is_over)
        return;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    series_begin_round(runtime_now());
    source->sampler->sample(source->sampled_ns ? (double)(now - source->sampled_ns) / NS_PER_S : 0);
    source->sampled_ns = now;
}

/* The next multiple of the period after `now`, so that a late wake-up causes no burst. */
static uint64_t next_due(uint64_t due, uint64_t period, uint64_t now)
{
    return due + ((now - due) / period + 1) * period;
}

static void sleep_until(uint64_t wake_ns, uint32_t wakings)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    uint64_t left = wake_ns - MIN(now, wake_ns);
    struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};
    syscall(SYS_futex, &sampling.wakings, FUTEX_WAIT_PRIVATE, wakings, &timeout, NULL, 0);
}

/* These return when they are next due. */
static uint64_t take_due_samples(uint64_t now)
{
    uint64_t wake = UINT64_MAX;
    for (struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        if (!source->period_ns || traced_process.is_over)
            continue;
        if (now >= source->due_ns) {
            take_sample(source);
            source->due_ns = next_due(source->due_ns, source->period_ns, now);
        }
        wake = MIN(wake, source->due_ns);
    }
    return wake;
}

static uint64_t flush_what_is_due(uint64_t now)
{
    uint64_t wake = UINT64_MAX;
    unsigned groups = 0;
    bool is_due = false;
    for (struct flush_timer *timer = flush_timers; timer < flush_timers + COUNT_OF(flush_timers);
         timer++) {
        if (!timer->period_ns)
            continue;
        if (now >= timer->due_ns) {
            is_due = true;
            groups |= timer->groups;
            timer->due_ns = next_due(timer->due_ns, timer->period_ns, now);
        }
        wake = MIN(wake, timer->due_ns);
    }
    series_store_aggregates(groups);
    if (is_due)
        process_heartbeat(groups);
    return wake;
}

static void *run(void *unused)
{
    (void)unused;
    this_thread.note = NOTE_BUSY;
    pthread_setname_np(pthread_self(), "sysprof");
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i].due_ns = start + sources[i].period_ns;
    for (size_t i = 0; i < COUNT_OF(flush_timers); i++)
        flush_timers[i].due_ns = start + flush_timers[i].period_ns;

    for (uint32_t wakings = sampling.wakings; !sampling.stop; wakings = sampling.wakings) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        uint64_t control_ns = control_tick(now), sample_ns = take_due_samples(now);
        uint64_t flush_ns = flush_what_is_due(now);
        sleep_until(MIN(control_ns, MIN(sample_ns, flush_ns)), wakings);
    }
    return NULL;
}

static void set_flush_timers(const struct settings *settings)
{
    const int64_t own_ns[] = {[SERIES_SYSTEM] = settings->system_flush_period_ns,
                              [SERIES_DISK] = settings->disk_flush_period_ns};
    flush_timers[0] = (struct flush_timer){0, process_heartbeat_period_ns(), 0};
    flush_timers[1] = (struct flush_timer){FLUSH_EVENTS, (uint64_t)settings->flush_period_ns, 0};
    for (size_t group = 0; group < COUNT_OF(own_ns); group++)
        flush_timers[2 + group] = (struct flush_timer){
            FLUSH_FIRST_SAMPLES << group,
            (uint64_t)(own_ns[group] == SETTING_AUTO ? settings->flush_period_ns : own_ns[group]),
            0};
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
    series_store_aggregates(FLUSH_ALL);
}

void sampler_thread_start(const struct settings *settings, const char *spool_directory)
{
    set_flush_timers(settings);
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

void sampler_thread_wake(void)
{
    sampling.wakings++;
    syscall(SYS_futex, &sampling.wakings, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void sampler_thread_stop(void)
{
    if (!atomic_exchange(&sampling.running, false))
        return;
    sampling.stop = true;
    sampler_thread_wake();
    pthread_join(sampling.thread, NULL);
    close_sources();
}
