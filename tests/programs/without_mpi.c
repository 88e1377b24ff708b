/* without_mpi [exit | _exit | crash | pthread_exit] */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sysprof-mpi.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void spin(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

int main(int argc, char **argv)
{
    const char *ending = argc > 1 ? argv[1] : "exit";
    sysprof_region_begin("work");
    spin();
    sysprof_region_end("work");
    if (write(open("out.dat", O_WRONLY | O_CREAT, 0600), "12345", 5) != 5)
        return 1;
    if (strcmp(ending, "_exit") == 0)
        _exit(7);
    if (strcmp(ending, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(ending, "pthread_exit") == 0)
        pthread_exit(NULL);
    return 7;
}
