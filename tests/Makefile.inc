# "make check" runs only the unit tests. scripts/test runs the whole suite.
check_PROGRAMS =

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/base_test tests/unit/merger_test

tests_unit_base_test_SOURCES = tests/unit/base_test.c tests/unit/unit.h
tests_unit_base_test_LDADD = libcore.la $(CMOCKA_LIBS)

tests_unit_merger_test_SOURCES = tests/unit/merger_test.c tests/unit/unit.h
tests_unit_merger_test_LDADD = libmerger.la libproto.la libcore.la $(CMOCKA_LIBS)
TESTS = $(check_PROGRAMS)
endif
