/* collect STEP_PREFIX [last]: moves the files that a job's dead ranks left on this node to their
 * traces. The SLURM plugin runs it as the job's user. */
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "spool/claim_check.h"
#include "spool/staging.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool rank_is_alive(const char *name)
{
    char *rest;
    const char *dash = strchr(strchr(name, '.'), '-');
    unsigned long pid = strtoul(dash ? dash + 1 : "", &rest, 10);
    return pid && *rest == '-' && host_process_birth((uint32_t)pid) == strtoull(rest + 1, NULL, 10);
}

static bool has_failed;

/* One that fails is kept for the next attempt, if there is one. */
static void redeem(const char *name, bool is_last)
{
    char path[PATH_MAX], spool[PATH_MAX];
    struct stat status;
    struct spool_job job;
    if (!file_join(path, CLAIM_CHECK_DIRECTORY, name) || lstat(path, &status) != 0 ||
        !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return;
    byte_vec contents = {0};
    bool is_stuck = file_read_all(path, PATH_MAX, &contents) &&
                    text_format(spool, sizeof spool, "%s", bytes_as_text(&contents)) &&
                    spool_job_read(&job, spool, &(struct failure){""}) == JOB_READ &&
                    !spool_staging_collect(spool, &job);
    VEC_FREE(contents);
    has_failed |= is_stuck;
    if (!is_stuck || is_last)
        unlink(path);
}

/* Returns whether some rank of the step is still alive. */
static bool redeem_all(const char *step_prefix, bool is_last)
{
    size_t job_length = strcspn(step_prefix, ".") + 1;
    bool is_alive = false;
    DIR *checks = opendir(CLAIM_CHECK_DIRECTORY);
    for (const struct dirent *entry; checks && (entry = readdir(checks));) {
        if (strncmp(entry->d_name, step_prefix, job_length) != 0)
            continue;
        if (rank_is_alive(entry->d_name))
            is_alive |= text_starts_with(entry->d_name, step_prefix);
        else
            redeem(entry->d_name, is_last);
    }
    if (checks)
        closedir(checks);
    return is_alive;
}

int main(int argc, char **argv)
{
    enum { LOOKS = 40, LOOK_US = 50000 };
    if (argc < 2 || !strchr(argv[1], '.')) {
        log_message("collect is started by the SLURM plugin, and not by hand");
        return EXIT_FAILURE;
    }
    umask(0); /* each copy has its original's mode */
    /* At the step's end, a rank under a script may outlive its task for a moment. */
    for (int look = 0; redeem_all(argv[1], argc > 2) && argc > 2 && look < LOOKS; look++)
        usleep(LOOK_US);
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
