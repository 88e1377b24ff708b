/* A program that was written for Extrae. */
#include <mpi.h>

typedef unsigned long long value;
void Extrae_init(void), Extrae_fini(void), Extrae_flush(void), Extrae_counters(void);
void Extrae_shutdown(void), Extrae_restart(void);
void Extrae_next_hwc_set(void), Extrae_previous_hwc_set(void);
void Extrae_event(unsigned, value), Extrae_eventandcounters(unsigned, value);
void Extrae_nevent(unsigned, unsigned *, value *);
void Extrae_define_event_type(unsigned *, char *, unsigned *, value *, char **);
value Extrae_user_function(unsigned);
void extrae_event_(unsigned *, value *);

__attribute__((noinline)) static void solve(void)
{
    Extrae_user_function(1);
    MPI_Barrier(MPI_COMM_WORLD);
    Extrae_user_function(0);
}

int main(int argc, char **argv)
{
    Extrae_init();
    MPI_Init(&argc, &argv);
    Extrae_define_event_type(&(unsigned){1000}, "phase", &(unsigned){2}, (value[]){0, 1},
                             (char *[]){"end", "halo"});
    Extrae_event(1000, 1);
    solve();
    Extrae_eventandcounters(1000, 0);
    Extrae_nevent(2, (unsigned[]){7, 8}, (value[]){70, ~0ULL});
    Extrae_shutdown();
    Extrae_event(9, 9);
    solve();
    Extrae_restart();
    extrae_event_(&(unsigned){7}, &(value){71});
    Extrae_next_hwc_set();
    Extrae_previous_hwc_set();
    Extrae_counters();
    Extrae_flush();
    MPI_Finalize();
    Extrae_fini();
    return 0;
}
