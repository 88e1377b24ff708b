/* Uses sysprof-mpi.h before, during and after MPI. */
#include <mpi.h>
#include <stdio.h>
#include <sysprof-mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    sysprof_region_begin("whole");
    sysprof_region_begin("set \"up\"");
    usleep(20000);
    sysprof_region_end("set \"up\"");
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 3; step++) {
        sysprof_region_begin("step");
        MPI_Barrier(MPI_COMM_WORLD);
        sysprof_counter("residual", 1.0 / (1 << step));
        sysprof_region_end("step");
    }
    sysprof_mark("solved");
    sysprof_region_end("never begun");
    sysprof_pause();
    sysprof_mark("unseen");
    MPI_Barrier(MPI_COMM_WORLD);
    sysprof_resume();
    sysprof_next_counter_set();
    MPI_Finalize();
    sysprof_region_begin("clean up");
    usleep(20000);
    sysprof_mark_value("files", 2.5);
    sysprof_region_end("clean up");
    sysprof_region_end("whole");
    puts("done");
    return 0;
}
