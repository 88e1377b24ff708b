/* Perfetto's TraceConfig, as text. */
#include "xml/dialects.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "config/values.h"

#include <string.h>

struct state {
    const struct node *first_buffer;
    int64_t size_kb, system_period_ms, flush_period_ms;
    bool discards, buffer_discards, streams;
};

static void add_size(struct walk *walk, const struct node *node)
{
    struct state *state = walk->state;
    int64_t size_kb;
    if (walk_number(walk, node, &size_kb))
        state->size_kb = MIN(state->size_kb + size_kb, INT64_C(1) << 40);
}

static void set_policy(struct walk *walk, const struct node *node)
{
    struct failure failure = {""};
    const char *value = walk_value(walk, node);
    int64_t policy = 0;
    if (value &&
        !value_parse_keyword(value, "RING_BUFFER=UNSPECIFIED=0=1 DISCARD=2", &policy, &failure))
        source_error(walk->source, node->line, "%s: %s", walk->path, failure.text);
    ((struct state *)walk->state)->buffer_discards = policy == 1;
}

static void add_buffer(struct walk *walk, const struct node *node)
{
    struct state *state = walk->state;
    if (!walk_is_group(walk, node))
        return;
    state->buffer_discards = false;
    walk_children(walk, node);
    if (!state->first_buffer) {
        state->first_buffer = node;
        state->discards = state->buffer_discards;
    } else if (state->discards != state->buffer_discards) {
        source_warn(walk->source, node->line,
                    "all buffers are one here, with the fill_policy of the first");
    }
}

static void set_streaming(struct walk *walk, const struct node *node)
{
    ((struct state *)walk->state)->streams = walk_switch(walk, node);
}

static void set_file_limit(struct walk *walk, const struct node *node)
{
    int64_t bytes;
    if (walk_number(walk, node, &bytes))
        walk_set_number(walk, node, "storage/size", MIN((bytes + (1 << 20) - 1) >> 20, 1 << 30),
                        "");
}

static void name_source(struct walk *walk, const struct node *node)
{
    static const struct {
        const char *name, *option;
    } sources[] = {{"linux.ftrace", "kernel@enabled"},
                   {"linux.process_stats", "system@enabled"},
                   {"linux.sys_stats", "system@enabled"},
                   {"linux.perf", "sampling@enabled"},
                   {"track_event", "mpi@enabled"}};
    const char *name = walk_value(walk, node);
    struct suggestion suggestion = {.misspelt = name};
    for (size_t i = 0; name && i < COUNT_OF(sources); i++) {
        if (text_same_word(name, sources[i].name)) {
            source_set(walk->source, (struct spot){node->line, sources[i].name}, sources[i].option,
                       "yes");
            return;
        }
        suggestion_offer(&suggestion, sources[i].name, strlen(sources[i].name));
    }
    if (suggestion.distance)
        source_warn(walk->source, node->line, "unknown data source \"%.80s\"%s", name,
                    suggestion_phrase(&suggestion, "\"", "\""));
    else if (name)
        source_skip(walk->source, (struct spot){node->line, name});
}

/* Several fields stand for one option here, and the highest rate that is asked for wins. */
static void set_shortest(struct walk *walk, const struct node *node, const char *option,
                         int64_t *shortest_ms)
{
    int64_t ms;
    if (!walk_number(walk, node, &ms) || !ms)
        return;
    *shortest_ms = *shortest_ms ? MIN(*shortest_ms, ms) : ms;
    walk_set_number(walk, node, option, *shortest_ms, "ms");
}

static void set_system_period(struct walk *walk, const struct node *node)
{
    set_shortest(walk, node, "system@period", &((struct state *)walk->state)->system_period_ms);
}

static void set_flush_period(struct walk *walk, const struct node *node)
{
    set_shortest(walk, node, "buffer/flush-period",
                 &((struct state *)walk->state)->flush_period_ms);
}

static void set_disk_period(struct walk *walk, const struct node *node)
{
    int64_t ms;
    if (!walk_number(walk, node, &ms) || !ms)
        return;
    walk_set(walk, node, "disk@enabled", "yes");
    walk_set_number(walk, node, "disk@period", ms, "ms");
}

static void set_counter(struct walk *walk, const struct node *node)
{
    const char *name = walk_value(walk, node);
    if (name && (text_same_word(name, "SW_CPU_CLOCK") || text_same_word(name, "SW_TASK_CLOCK")))
        walk_set(walk, node, "sampling@type", "prof");
    else if (name)
        walk_set(walk, node, "sampling@overflow-event", name);
}

static void finish(struct walk *walk)
{
    struct state *state = walk->state;
    const struct node *buffer = state->first_buffer;
    if (!buffer)
        return;
    text_format(walk->path, sizeof walk->path, "buffers");
    if (state->size_kb)
        walk_set_number(walk, buffer, "buffer/size", state->size_kb * 1024 / BYTES_PER_EVENT, "");
    /* A buffer that is drained into a file loses nothing. */
    walk_set(walk, buffer, "buffer/circular@enabled",
             state->streams || state->discards ? "no" : "yes");
    walk_set(walk, buffer, "buffer/discard@enabled",
             !state->streams && state->discards ? "yes" : "no");
}

#define SOURCE "data_sources.config."

static const struct rule rules[] = {
    OWN("buffers", add_buffer, .repeats = true),
    OWN("buffers.size_kb", add_size),
    OWN("buffers.fill_policy", set_policy),
    RULE("buffers.name", HARMLESS),
    RULE("buffers.transfer_on_clone|clear_before_clone", SKIPPED),
    RULE("duration_ms", VALUE, "trace-control/duration", "ms"),
    OWN("flush_period_ms|file_write_period_ms", set_flush_period),
    OWN("write_into_file", set_streaming),
    OWN("max_file_size_bytes", set_file_limit),
    RULE("output_path|builtin_data_sources|producers|statsd_metadata|statsd_logging|enable_extra_"
         "guardrails|"
         "lockdown_mode|guardrail_overrides|deferred_start|flush_timeout_ms|data_source_stop_"
         "timeout_ms|"
         "notify_traceur|bugreport_score|bugreport_filename|trigger_config|activate_triggers|"
         "incremental_state_config|allow_user_build_tracing|unique_session_name|compression_type|"
         "incident_report_config|trace_uuid_msb|trace_uuid_lsb|trace_filter|android_report_config|"
         "prefer_suspend_clock_for_duration|session_semaphores|cmd_trace_start_delay",
         SKIPPED),

    RULE("data_sources.producer_name_filter|producer_name_regex_filter", SKIPPED),
    OWN(SOURCE "name", name_source),
    RULE(SOURCE "target_buffer|target_buffer_name", HARMLESS),
    RULE(SOURCE "android_log_config|android_power_config|android_game_intervention_list_config|"
                "android_system_property_config|chrome_config|heapprofd_config|java_hprof_config|"
                "gpu_counter_config|inode_file_config|packages_list_config|vulkan_memory_config|"
                "network_packet_trace_config|surfaceflinger_layers_config|statsd_tracing_config|"
                "interceptor_config|system_info_config|track_event_config|legacy_config|trace_"
                "duration_ms|stop_timeout_ms",
         SKIPPED),

    RULE(SOURCE "ftrace_config.ftrace_events", NAMES, "kernel@events"),
    RULE(SOURCE
         "ftrace_config.atrace_apps|atrace_categories|atrace_categories_prefer_sdk|buffer_size_kb|"
         "drain_period_ms|drain_buffer_percent|compact_sched|symbolize_ksyms|ksyms_mem_policy|"
         "print_filter|"
         "throttle_rss_stat|disable_generic_events|syscall_events|enable_function_graph|function_"
         "filters|"
         "function_graph_roots|preserve_ftrace_buffer|use_monotonic_raw_clock|instance_name|kprobe_"
         "events",
         SKIPPED),

    RULE(SOURCE "process_stats_config.scan_all_processes_on_start", VALUE, "system@all-processes"),
    OWN(SOURCE "process_stats_config.proc_stats_poll_ms", set_system_period),
    RULE(SOURCE "process_stats_config.quirks|record_thread_names|proc_stats_cache_ttl_ms|resolve_"
                "process_fds|"
                "scan_smaps_rollup|record_process_age|record_process_runtime",
         SKIPPED),

    OWN(SOURCE "sys_stats_config.meminfo_period_ms|stat_period_ms", set_system_period),
    OWN(SOURCE "sys_stats_config.diskstat_period_ms", set_disk_period),
    RULE(SOURCE
         "sys_stats_config.meminfo_counters|stat_counters|vmstat_period_ms|vmstat_counters|"
         "cpufreq_period_ms|psi_period_ms|devfreq_period_ms|buddyinfo_period_ms|thermal_period_ms|"
         "cpuidle_period_ms|gpufreq_period_ms",
         SKIPPED),

    RULE(SOURCE "perf_event_config.timebase.frequency", HERTZ, "sampling@period"),
    RULE(SOURCE "perf_event_config.sampling_frequency", HERTZ, "sampling@period"),
    OWN(SOURCE "perf_event_config.timebase.counter", set_counter),
    RULE(SOURCE "perf_event_config.timebase.period|tracepoint|raw_event|timestamp_clock|name",
         SKIPPED),
    RULE(SOURCE "perf_event_config.callstack_sampling.scope|kernel_frames|user_frames", SKIPPED),
    RULE(SOURCE
         "perf_event_config.followers|ring_buffer_pages|ring_buffer_read_period_ms|all_cpus|target_"
         "cpu|"
         "max_enqueued_footprint_kb|max_daemon_memory_kb|target_cmdline|target_pid|kernel_frames",
         SKIPPED),
    {0},
};

const struct dialect perfetto_dialect = {
    .rules = rules, .state_size = sizeof(struct state), .finish = finish};
