#include "machine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct gpu_state *gpus;
static int log_fd;

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value ? value : otherwise;
}

static int open_shared(const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", variable("STAND_IN_DIRECTORY", "."), name);
    return open(path, flags | O_CREAT | O_CLOEXEC, 0666);
}

__attribute__((constructor)) static void open_machine(void)
{
    int fd = open_shared("gpus", O_RDWR);
    if (ftruncate(fd, MAX_GPUS * sizeof *gpus) != 0)
        abort();
    gpus = mmap(NULL, MAX_GPUS * sizeof *gpus, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    log_fd = open_shared("log", O_WRONLY | O_APPEND);
}

int physical_gpu(int index)
{
    int count = atoi(variable("STAND_IN_GPUS", "1"));
    const char *visible = variable("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7");
    for (; index > 0 && visible; index--)
        visible = strchr(visible, ',') ? strchr(visible, ',') + 1 : NULL;
    return !index && visible && *visible && atoi(visible) < count ? atoi(visible) : -1;
}

struct gpu_state *gpu_state(int index)
{
    return &gpus[physical_gpu(index)];
}

const char *chip_name(void)
{
    return variable("STAND_IN_CHIP", "GH100");
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool has_fault(const char *name)
{
    char all[256], word[64];
    snprintf(all, sizeof all, " %s ", variable("STAND_IN_FAULTS", ""));
    snprintf(word, sizeof word, " %s ", name);
    return strstr(all, word);
}

void log_line(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(log_fd, "%s %d %s\n", program_invocation_short_name, getpid(), text);
}
