# SYSPROF_MPI(NAME, OPTION, TITLE, CANDIDATES, CONDITION)
# Finds the compiler wrapper whose mpi.h meets the preprocessor CONDITION. Only its header is used:
# a backend is never linked to its MPI. Sets NAME_CPPFLAGS, NAME_MPICC and the conditional HAVE_NAME.
AC_DEFUN([SYSPROF_MPI], [
AC_ARG_WITH([$2], [AS_HELP_STRING([--with-$2=MPICC], [the compiler wrapper of $3 (default: search PATH)])],
            [sysprof_wanted=$withval], [sysprof_wanted=check])
AS_CASE([$sysprof_wanted],
        [no], [sysprof_candidates=],
        [yes | check], [sysprof_candidates="$4"],
        [sysprof_candidates=$sysprof_wanted])
AC_MSG_CHECKING([for $3])
$1_MPICC=
sysprof_saved_cppflags=$CPPFLAGS
for sysprof_mpicc in $sysprof_candidates; do
    sysprof_command=$($sysprof_mpicc -show -c conftest.c 2>/dev/null ||
                      $sysprof_mpicc --cray-print-opts=cflags 2>/dev/null) || continue
    $1_CPPFLAGS=
    for sysprof_word in $sysprof_command; do
        AS_CASE([$sysprof_word],
                [-I/usr/include], [],
                [-I*], [$1_CPPFLAGS="$$1_CPPFLAGS -isystem ${sysprof_word@%:@-I}"],
                [-D*], [$1_CPPFLAGS="$$1_CPPFLAGS $sysprof_word"])
    done
    CPPFLAGS="$$1_CPPFLAGS $sysprof_saved_cppflags"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#include <mpi.h>
#if !($5) || MPI_VERSION < 3
#error another MPI
#endif
]])], [$1_MPICC=$sysprof_mpicc; break])
done
CPPFLAGS=$sysprof_saved_cppflags
AC_MSG_RESULT([${$1_MPICC:-no}])
AS_IF([test -z "$$1_MPICC" && test "$sysprof_wanted" != check && test "$sysprof_wanted" != no],
      [AC_MSG_ERROR([--with-$2: none of these compiles against $3: $sysprof_candidates])])
AC_SUBST([$1_CPPFLAGS])
AM_CONDITIONAL([HAVE_$1], [test -n "$$1_MPICC"])
])
