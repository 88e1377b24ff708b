noinst_PROGRAMS = bench/generate_spool
bench_generate_spool_SOURCES = bench/generate_spool.c
bench_generate_spool_LDADD = libcore.la
