noinst_LTLIBRARIES += libmerger.la
libmerger_la_SOURCES = merger/clock_fit.c merger/clock_fit.h merger/clocks.c \
    merger/collectives.c merger/handles.c merger/handles.h merger/heap.h \
    merger/in_job.c merger/manifest.c \
    merger/manifest.h merger/matching.c merger/merge.h merger/merger.c merger/merger.h \
    merger/objects.c merger/offline.c merger/offline.h merger/operation.c merger/operation.h \
    merger/publish.c merger/records.h merger/scan.c merger/shuffle.c merger/shuffle.h \
    merger/sites.c merger/sites.h merger/sorter.c merger/sorter.h merger/survey.c merger/symbols.h \
    merger/team.c merger/team.h merger/thread_transport.c merger/thread_transport.h \
    merger/timeline.c merger/timeline.h merger/tracker.c merger/tracker.h merger/transport.h \
    merger/warnings.c merger/write.c merger/write.h merger/write_calls.c merger/write_samples.c
if HAVE_LIBDW
libmerger_la_SOURCES += merger/debug_info.c merger/debug_info.h merger/fortran_lines.c \
    merger/fortran_lines.h merger/symbols.c
libmerger_la_LIBADD = $(DW_LIBS)
AM_CPPFLAGS += $(DW_CFLAGS)
else
libmerger_la_SOURCES += merger/symbols_none.c
endif

module_LTLIBRARIES += merger.la
merger_la_SOURCES =
merger_la_LIBADD = libmerger.la libproto.la libcore.la
merger_la_LDFLAGS = $(MODULE_LDFLAGS)
