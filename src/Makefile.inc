# Unused code is dropped at link time, so each program takes only its part of these.
noinst_LTLIBRARIES += libcore.la libsources.la libruntime.la libreading.la libexport.la
libcore_la_SOURCES = src/base/bytes.c src/base/bytes.h src/base/cgroup.c src/base/cgroup.h \
    src/base/clock.c src/base/clock.h src/base/crc32c.c src/base/crc32c.h src/base/demangle.c \
    src/base/demangle.h src/base/disk_space.c src/base/disk_space.h src/base/file.c \
    src/base/file.h src/base/file_writer.c src/base/file_writer.h src/base/free_memory.c \
    src/base/free_memory.h src/base/hash.h src/base/helper.c src/base/helper.h src/base/host.c \
    src/base/host.h src/base/intern.c src/base/intern.h src/base/json.c src/base/json.h \
    src/base/descriptor.c src/base/descriptor.h \
    src/base/kept_file.c src/base/kept_file.h src/base/log.c src/base/log.h src/base/macros.h \
    src/base/map.c src/base/map.h src/base/memory.c src/base/memory.h src/base/program.c \
    src/base/program.h src/base/progress.c src/base/progress.h src/base/receipt.c \
    src/base/receipt.h src/base/set_files.c src/base/set_files.h src/base/set_removal.c \
    src/base/set_removal.h src/base/slurm_job.c src/base/slurm_job.h src/base/slurm_time.c \
    src/base/slurm_time.h src/base/suggestion.c src/base/suggestion.h src/base/text.c \
    src/base/text.h src/base/varint.h src/base/vec.c src/base/vec.h src/config/load.c \
    src/config/load.h src/config/option_table.c src/config/options.c src/config/options.h \
    src/config/presets.c src/config/presets.h src/config/settings.h src/config/source.c \
    src/config/source.h src/config/tidy.c src/config/tidy.h src/config/values.c \
    src/config/values.h src/sorting/heap.h src/sorting/radix_sort.c src/sorting/radix_sort.h \
    src/sorting/sorter.c src/sorting/sorter.h src/spool/allowance.c src/spool/allowance.h \
    src/spool/backlog.c src/spool/backlog.h src/spool/buffer_pool.c src/spool/buffer_pool.h \
    src/spool/calls.c src/spool/calls.h src/spool/claim_check.c src/spool/claim_check.h \
    src/spool/definitions.c src/spool/definitions.h src/spool/digest.c src/spool/digest.h \
    src/spool/digest_record.c src/spool/directory.c src/spool/directory.h src/spool/fields.c \
    src/spool/fields.h src/spool/format.h src/spool/header.c src/spool/header.h src/spool/job.c \
    src/spool/job.h src/spool/output.c src/spool/output.h src/spool/paths.c src/spool/paths.h \
    src/spool/pieces.c src/spool/reader.c src/spool/reader.h src/spool/ring_reader.c \
    src/spool/ring_reader.h src/spool/roll.c src/spool/roll.h src/spool/slots.c src/spool/slots.h \
    src/spool/staging.c src/spool/staging.h src/spool/writer.c src/spool/writer.h

# The parts of the samplers that also run outside a traced process.
libsources_la_SOURCES = src/samplers/counters/group.c src/samplers/counters/group.h \
    src/samplers/counters/plan.c src/samplers/counters/plan.h src/samplers/counters/recipe.c \
    src/samplers/counters/recipe.h src/samplers/gpu/counters.c src/samplers/gpu/counters.h \
    src/samplers/gpu/driver.c src/samplers/gpu/driver.h src/samplers/gpu/nvml.c \
    src/samplers/gpu/nvml.h src/samplers/gpu/sink.h src/samplers/perf.c src/samplers/perf.h \
    src/samplers/proc_text.c src/samplers/proc_text.h src/samplers/sampler.h \
    src/samplers/scheduler/switch_ring.c src/samplers/scheduler/switch_ring.h \
    src/samplers/scheduler/tracefs.c src/samplers/scheduler/tracefs.h src/samplers/system/cgroup.c \
    src/samplers/system/cpu.c src/samplers/system/devices.c src/samplers/system/devices.h \
    src/samplers/system/disk.c src/samplers/system/energy.c src/samplers/system/frequency.c \
    src/samplers/system/infiniband.c src/samplers/system/listed_processes.c \
    src/samplers/system/load.c src/samplers/system/memory.c src/samplers/system/network.c \
    src/samplers/system/process.c src/samplers/system/process.h src/samplers/system/process_list.c \
    src/samplers/system/rank_process.c src/samplers/system/rank_totals.c \
    src/samplers/system/sources.c src/samplers/system/sources.h src/samplers/track.c \
    src/samplers/track.h

libruntime_la_SOURCES = src/probes/annotations.c src/probes/annotations.h \
    src/probes/dynamic_symbols.c src/probes/dynamic_symbols.h src/probes/extrae.c \
    src/probes/function_list.c src/probes/function_list.h src/probes/functions.c \
    src/probes/functions.h src/probes/gomp.c src/probes/hooks.c src/probes/hooks.h \
    src/probes/imports.c src/probes/imports.h src/probes/io.c src/probes/io.h src/probes/memory.c \
    src/probes/openmp.c src/probes/openmp.h src/probes/probe.c src/probes/probe.h \
    src/probes/pthreads.c src/probes/stdio.c src/probes/switches.c src/probes/switches.h \
    src/probes/symbols.c src/probes/symbols.h src/probes/syscalls.c src/probes/tool_host.c \
    src/probes/tool_host.h src/runtime/alone.c src/runtime/alone.h src/runtime/callers.c \
    src/runtime/callers.h src/runtime/control.c src/runtime/control.h src/runtime/details.h \
    src/runtime/disk_limit.c src/runtime/disk_limit.h src/runtime/exit.c src/runtime/extension.c \
    src/runtime/extension.h src/runtime/filling.c src/runtime/filling.h src/runtime/labels.c \
    src/runtime/labels.h src/runtime/late.c src/runtime/late.h src/runtime/load.c \
    src/runtime/meeting.c src/runtime/meeting.h src/runtime/messages.c src/runtime/modules.c \
    src/runtime/modules.h src/runtime/namespaces.c src/runtime/namespaces.h \
    src/runtime/node_files.c src/runtime/node_files.h src/runtime/notice.c src/runtime/notice.h \
    src/runtime/other_clock.c src/runtime/other_clock.h src/runtime/pauses.c src/runtime/pauses.h \
    src/runtime/plan.c src/runtime/poll_timer.h src/runtime/probe_stream.c \
    src/runtime/probe_stream.h src/runtime/process.c src/runtime/process.h \
    src/runtime/provisional.c src/runtime/provisional.h src/runtime/recorder.c \
    src/runtime/recorder.h src/runtime/regions.c src/runtime/regions.h src/runtime/retention.c \
    src/runtime/retention.h src/runtime/runtime.h src/runtime/schedule.c src/runtime/schedule.h \
    src/runtime/signals.c src/runtime/signals.h src/runtime/thread_start.c \
    src/runtime/thread_start.h src/runtime/thread_state.h src/runtime/threads.c \
    src/runtime/threads.h src/runtime/trace_directory.c src/runtime/trace_directory.h \
    src/runtime/untraced.c src/runtime/untraced.h src/runtime/usage.c src/runtime/usage.h \
    src/samplers/app_threads.c src/samplers/app_threads.h src/samplers/counters/at_calls.c \
    src/samplers/counters/at_calls.h src/samplers/counters/at_regions.c \
    src/samplers/counters/at_regions.h src/samplers/counters/counting.c \
    src/samplers/counters/counting.h src/samplers/counters/sampler.c \
    src/samplers/counters/sampler.h src/samplers/gpu/activity/activity.h \
    src/samplers/gpu/activity/sampler.c src/samplers/gpu/relay.c src/samplers/gpu/samplers.h \
    src/samplers/gpu/wire.h src/samplers/scheduler/ftrace.c \
    src/samplers/scheduler/ftrace_decoder.h src/samplers/scheduler/scheduler.c \
    src/samplers/scheduler/scheduler.h src/samplers/scheduler/switches.c src/samplers/series.c \
    src/samplers/series.h src/samplers/stacks/plan.c src/samplers/stacks/plan.h \
    src/samplers/stacks/sampler.c src/samplers/stacks/sampler.h src/samplers/stacks/signal.c \
    src/samplers/stacks/signal.h src/samplers/stacks/triggers.c src/samplers/stacks/triggers.h \
    src/samplers/thread.c src/samplers/thread.h src/samplers/timetable.c src/samplers/timetable.h \
    src/unwind/cfi.c src/unwind/cfi.h src/unwind/rules.c src/unwind/rules.h src/unwind/unwind.c \
    src/unwind/unwind.h
libruntime_la_LIBADD = libsources.la

libreading_la_SOURCES = src/analysis/activity.c src/analysis/activity.h src/analysis/call_pass.c \
    src/analysis/call_pass.h src/analysis/causes.c src/analysis/causes.h src/analysis/chains.c \
    src/analysis/chains.h src/analysis/counters.c src/analysis/counters.h \
    src/analysis/critical_path.c src/analysis/critical_path.h src/analysis/delays.c \
    src/analysis/delays.h src/analysis/findings.h src/analysis/hangs.c src/analysis/hangs.h \
    src/analysis/meetings.c src/analysis/meetings.h src/analysis/omissions.c \
    src/analysis/omissions.h src/analysis/resources.c src/analysis/resources.h \
    src/analysis/rank_blocks.h \
    src/analysis/row_stream.c src/analysis/row_stream.h src/analysis/series.c \
    src/analysis/series.h src/analysis/stretches.c src/analysis/stretches.h src/analysis/summary.c \
    src/analysis/summary.h src/analysis/suspects.c src/analysis/suspects.h src/analysis/tally.c \
    src/analysis/tally.h src/analysis/traffic.c src/analysis/traffic.h src/analysis/trail.c \
    src/analysis/trail.h src/analysis/usage.c src/analysis/usage.h src/analysis/waits.c \
    src/analysis/waits.h src/analysis/waste.c src/analysis/waste.h src/cli/trace_input.c \
    src/cli/trace_input.h src/report/counter_table.c src/report/counter_table.h \
    src/report/html/charts.c src/report/html/flames.c src/report/html/heat.c \
    src/report/html/heat.h src/report/html/page.c src/report/html/page.h \
    src/report/html/timeline.c src/report/json.c src/report/overview.c src/report/overview.h \
    src/report/phrases.c src/report/phrases.h src/report/rank_states.c src/report/rank_states.h \
    src/report/report.h src/report/tables.c src/report/tables.h src/report/text.c \
    src/report/wording.c src/report/wording.h

libreading_la_LIBADD = -lm

libexport_la_SOURCES = src/export/communicators.c src/export/communicators.h \
    src/export/csv_tables.c src/export/csv_tables.h src/export/export.c src/export/export.h \
    src/export/names.c src/export/names.h src/export/output.c src/export/output.h \
    src/export/paraver.c src/export/paraver.h src/export/paraver_codes.c \
    src/export/paraver_codes.h src/export/paraver_files.c src/export/paraver_labels.c \
    src/export/paraver_labels.h src/export/perfetto.c src/export/perfetto_packets.c \
    src/export/perfetto_packets.h src/export/perfetto_tracks.c src/export/perfetto_tracks.h \
    src/export/record.c src/export/record.h src/export/records.c src/export/records.h \
    src/export/records_probes.c src/export/records_samplers.c src/export/walk.c src/export/walk.h \
    src/export/walk_gather.c

PAGE = $(srcdir)/src/report/html
PAGE_JS = $(PAGE)/common.js $(PAGE)/axis.js $(PAGE)/timeline.js $(PAGE)/charts.js \
    $(PAGE)/matrix.js $(PAGE)/flames.js $(PAGE)/tables.js $(PAGE)/main.js
PAGE_FILES = $(PAGE)/page.html $(PAGE)/page.css $(PAGE_JS)
EXTRA_DIST += $(PAGE_FILES)
BUILT_SOURCES += generated/page.inc
generated/page.inc: $(PAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { cat $(PAGE)/page.html && echo '<style>' && \
	    cat $(PAGE)/page.css && echo '</style><script>' && cat $(PAGE_JS) && \
	    echo '</script>'; } | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' >$@

module_PROGRAMS = gpu-sampler
gpu_sampler_SOURCES = src/samplers/gpu/outbox.c src/samplers/gpu/outbox.h \
    src/samplers/gpu/sampler_main.c
gpu_sampler_LDADD = libsources.la libcore.la

if HAVE_SLURM
module_LTLIBRARIES += spank-sysprof.la
spank_sysprof_la_SOURCES = src/slurm/plugin.c src/slurm/plugin.h src/slurm/rescue.c \
    src/slurm/task.c
spank_sysprof_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS)
spank_sysprof_la_LIBADD = libcore.la
spank_sysprof_la_LDFLAGS = $(MODULE_LDFLAGS)

module_PROGRAMS += collect
collect_SOURCES = src/slurm/collect_main.c
collect_LDADD = libcore.la
endif

if HAVE_CUPTI
# One of CUPTI's headers includes C++'s <string>, and uses nothing of it.
BUILT_SOURCES += generated/cupti/string
generated/cupti/string:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && : >$@

module_LTLIBRARIES += gpu-counters.la gpu-activity.la
gpu_counters_la_SOURCES = src/samplers/gpu/cupti/api.h src/samplers/gpu/cupti/chip.c \
    src/samplers/gpu/cupti/chip.h src/samplers/gpu/cupti/collector.c \
    src/samplers/gpu/cupti/collector.h src/samplers/gpu/cupti/device.c \
    src/samplers/gpu/cupti/device.h src/samplers/gpu/cupti/image.c src/samplers/gpu/cupti/image.h \
    src/samplers/gpu/cupti/plan.c src/samplers/gpu/cupti/plan.h src/samplers/gpu/cupti/rotation.c
gpu_counters_la_CPPFLAGS = $(AM_CPPFLAGS) -Igenerated/cupti $(CUPTI_CFLAGS)
gpu_counters_la_LIBADD = libcore.la $(CUPTI_LIBS) -lnvperf_host -lm
gpu_counters_la_LDFLAGS = $(MODULE_LDFLAGS)

gpu_activity_la_SOURCES = src/samplers/gpu/activity/device_records.c \
    src/samplers/gpu/activity/device_records.h src/samplers/gpu/activity/host_calls.c \
    src/samplers/gpu/activity/host_calls.h src/samplers/gpu/activity/session.c
gpu_activity_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUPTI_CFLAGS)
gpu_activity_la_LIBADD = libsources.la libcore.la $(CUPTI_LIBS)
gpu_activity_la_LDFLAGS = $(MODULE_LDFLAGS)
endif

if HAVE_PAPI
module_PROGRAMS += papi-encode
papi_encode_SOURCES = src/samplers/counters/papi_encode.c
papi_encode_CPPFLAGS = $(AM_CPPFLAGS) $(PAPI_CFLAGS)
papi_encode_LDADD = libcore.la $(PAPI_LIBS)
endif

if HAVE_TRACEEVENT
module_LTLIBRARIES += ftrace.la
ftrace_la_SOURCES = src/samplers/scheduler/ftrace_decoder.c
ftrace_la_CPPFLAGS = $(AM_CPPFLAGS) $(TRACEEVENT_CFLAGS)
ftrace_la_LIBADD = $(TRACEEVENT_LIBS)
ftrace_la_LDFLAGS = $(MODULE_LDFLAGS)
endif

module_LTLIBRARIES += tools.la
tools_la_SOURCES = src/probes/tools/host.h src/probes/tools/kokkos.c src/probes/tools/nvtx.c \
    src/probes/tools/ompt.c
tools_la_LIBADD = libcore.la
tools_la_LDFLAGS = $(MODULE_LDFLAGS) -Wl,-z,nodelete

include_HEADERS = src/api/sysprof-mpi.h src/api/sysprof_mpi.f90
pymoduledir = $(pkgdatadir)/python
dist_pymodule_DATA = src/api/sysprof_mpi.py

bin_PROGRAMS = sysprof-avail sysprof-config sysprof-export sysprof-merge sysprof-report sysprof-run
AM_CPPFLAGS += -DLIBDIR='"$(libdir)"'
COMMAND_FILES = src/cli/command.c src/cli/command.h src/cli/launcher.c src/cli/launcher.h
READING_PARTS = libreading.la libmerger.la libexport.la libproto.la libcore.la

sysprof_avail_SOURCES = src/cli/avail.c src/cli/avail.h src/cli/avail_gpu.c src/cli/avail_gpu.h \
    src/cli/avail_main.c $(COMMAND_FILES)
sysprof_avail_LDADD = libsources.la libxml.la libcore.la

sysprof_config_SOURCES = src/cli/config_main.c $(COMMAND_FILES)
sysprof_config_LDADD = libxml.la libcore.la

sysprof_export_SOURCES = src/cli/export_main.c $(COMMAND_FILES)
sysprof_export_LDADD = $(READING_PARTS)
if HAVE_OTF2
sysprof_export_SOURCES += src/export/otf2.c src/export/otf2.h src/export/otf2_definitions.c
sysprof_export_LDADD += $(OTF2_LIBS)
AM_CPPFLAGS += $(OTF2_CFLAGS)
else
sysprof_export_SOURCES += src/export/otf2_none.c
endif

sysprof_merge_SOURCES = src/cli/merge_main.c $(COMMAND_FILES)
sysprof_merge_LDADD = $(READING_PARTS)

sysprof_report_SOURCES = src/cli/report_main.c $(COMMAND_FILES)
sysprof_report_LDADD = $(READING_PARTS)

sysprof_run_SOURCES = src/cli/run_main.c $(COMMAND_FILES)
sysprof_run_LDADD = libxml.la libcore.la
