/* A program without MPI. Between two regions it enters a namespace, or runs a command. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysprof-mpi.h>
#include <unistd.h>

static int act(const char *what)
{
    if (strcmp(what, "unshare") == 0)
        return unshare(CLONE_NEWUSER);
    if (strcmp(what, "setns") == 0)
        return setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS);
    if (strcmp(what, "unshare_by_handle") == 0)
        return ((int (*)(int))dlsym(dlopen("libc.so.6", RTLD_NOW), "unshare"))(CLONE_NEWUSER);
    return system(what); // NOLINT(cert-env33-c)
}

int main(int argc, char **argv)
{
    sysprof_region_begin("before");
    sysprof_region_end("before");
    for (int i = 1; i < argc; i++) {
        if (act(argv[i]) != 0) {
            perror(argv[i]);
            return 1;
        }
    }
    sysprof_region_begin("after");
    usleep(350000);
    sysprof_region_end("after");
    return 0;
}
