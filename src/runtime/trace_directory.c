/* Chooses a job's directory, and reserves it. */
#include "base/file.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/set_removal.h"
#include "base/slurm_job.h"
#include "base/text.h"
#include "runtime/alone.h"
#include "runtime/late.h"
#include "runtime/process.h"
#include "spool/directory.h"
#include "spool/header.h"
#include "spool/staging.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ALTERNATIVES = 100000, LOCK_PATIENCE_MS = 2000, JOIN_WINDOW_S = 120 };

/* Reserves `directory` for the job. False with EEXIST if another job has it. */
typedef bool reserve_function(struct spool_job *job, const char *directory, uint32_t rank);

/* What a merge made of the trace that is being replaced. */
static void remove_paraver_files(const char *directory, const struct spool_job *job)
{
    static const char *const suffixes[] = {"prv", "pcf", "row"};
    const char *stem =
        text_basename(*job->settings.paraver_name ? job->settings.paraver_name : job->program);
    size_t length = strlen(stem);
    length -= length > 4 && strcmp(stem + length - 4, ".prv") == 0 ? 4 : 0;
    char name[NAME_MAX];
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_format(name, sizeof name, "%.*s.%s", (int)length, stem, suffixes[i]))
            file_remove(directory, name);
}

static void clear_if_ended(const struct spool_job *job, const char *directory, const char *spool)
{
    struct spool_job theirs;
    char staging[PATH_MAX];
    bool is_known = spool_job_read(&theirs, spool, &(struct failure){""}) == JOB_READ;
    bool is_staged = is_known && spool_staging_find(staging, &theirs, spool);
    bool awaits_merge =
        is_known && theirs.settings.merge_enabled && !file_exists(directory, SET_MANIFEST);
    if (spool_directory_is_in_use(spool, is_staged ? staging : NULL, awaits_merge))
        return;
    if (is_staged)
        spool_directory_remove(staging);
    struct set_names names = is_known ? settings_file_names(&theirs.settings) : set_default_names;
    set_files_remove(directory, names);
    set_files_remove_drafts(directory, names);
    late_remove_files(directory);
    remove_paraver_files(directory, is_known ? &theirs : job);
    spool_directory_remove(spool);
}

static bool start_spool(const struct spool_job *job, const char *spool)
{
    char token[PATH_MAX];
    return spool_job_write(job, spool) && file_join(token, spool, SPOOL_WARNING_TOKEN) &&
           file_create(token, "", 0);
}

static bool reserve_for_all(struct spool_job *job, const char *directory, uint32_t rank)
{
    (void)rank;
    char spool[PATH_MAX];
    if (!file_join(spool, directory, SPOOL_DIRECTORY))
        return false;
    if (trace_directory_is_occupied(directory, settings_file_names(&job->settings))) {
        errno = EEXIST;
        return false;
    }
    if (mkdir(spool, 0777) != 0) /* atomic, even where the lock is not to be had */
        return false;
    if (start_spool(job, spool))
        return true;
    int saved_errno = errno;
    spool_directory_remove(spool);
    errno = saved_errno;
    return false;
}

static bool is_same_launch(const struct spool_job *ours, const struct spool_job *theirs)
{
    int64_t apart_ns = (int64_t)(ours->created_unix_ns - theirs->created_unix_ns);
    return ours->ranks == theirs->ranks && ours->launch_key == theirs->launch_key &&
           (ours->launch_key || llabs(apart_ns) < JOIN_WINDOW_S * NS_PER_S);
}

/* Whichever rank comes first starts the spool, and the rest adopt its job. */
static bool reserve_for_one(struct spool_job *job, const char *directory, uint32_t rank)
{
    char spool[PATH_MAX], own_file[PATH_MAX];
    if (!file_join(spool, directory, SPOOL_DIRECTORY) || !spool_rank_path(own_file, spool, rank))
        return false;
    if (!set_files_exist(directory, settings_file_names(&job->settings))) {
        if (!file_make_directories(spool) || (!start_spool(job, spool) && errno != EEXIST))
            return false;
        struct spool_job theirs;
        struct failure unreadable = {""};
        if (spool_job_read(&theirs, spool, &unreadable) == JOB_READ &&
            is_same_launch(job, &theirs) && access(own_file, F_OK) != 0) {
            job->id = theirs.id;
            return true;
        }
    }
    errno = EEXIST;
    return false;
}

static bool reserve_under_lock(struct spool_job *job, const char *directory, uint32_t rank,
                               reserve_function *reserve, bool may_overwrite)
{
    char spool[PATH_MAX];
    if (!file_make_directories(directory) || !file_join(spool, directory, SPOOL_DIRECTORY))
        return false;
    int lock = may_overwrite ? trace_directory_lock(directory, LOCK_PATIENCE_MS) : -1;
    bool reserved = reserve(job, directory, rank);
    if (!reserved && errno == EEXIST && lock >= 0) {
        clear_if_ended(job, directory, spool);
        reserved = reserve(job, directory, rank);
    }
    int saved_errno = errno;
    if (lock >= 0)
        close(lock);
    errno = saved_errno;
    return reserved;
}

/* The path without what would spoil "DIR.1": trailing slashes, or a last part of dots. */
static bool tidy_path(char tidy[PATH_MAX], const char *path)
{
    if (!file_make_absolute(tidy, path))
        return false;
    for (size_t length = strlen(tidy); length > 1 && tidy[length - 1] == '/';)
        tidy[--length] = '\0';
    const char *last = text_basename(tidy);
    return (strcmp(last, ".") != 0 && strcmp(last, "..") != 0) || realpath(path, tidy);
}

static void say_moved(const char *wanted, const char *directory)
{
    char text[2 * PATH_MAX + 64];
    text_format(text, sizeof text, "%s holds a trace already, so this one goes to %s", wanted,
                directory);
    process_say(text);
}

static bool reserve_first_free(struct job_plan *plan, const char *wanted, uint32_t rank,
                               reserve_function *reserve)
{
    char first[PATH_MAX];
    if (!tidy_path(first, wanted))
        return false;
    for (int number = 0; number < MAX_ALTERNATIVES; number++) {
        if (!(number ? text_format(plan->directory, PATH_MAX, "%s.%d", first, number)
                     : text_format(plan->directory, PATH_MAX, "%s", first)))
            break;
        if (reserve_under_lock(&plan->job, plan->directory, rank, reserve,
                               number == 0 && plan->job.settings.overwrite)) {
            if (number && rank == 0)
                say_moved(first, plan->directory);
            return true;
        }
        if (errno != EEXIST)
            break;
    }
    plan->directory[0] = '\0';
    return false;
}

static void choose_directory(struct job_plan *plan, uint32_t rank, const char *program,
                             reserve_function *reserve)
{
    const struct settings *settings = &plan->job.settings;
    char name[PATH_MAX], wanted[PATH_MAX];
    if (!settings->enabled || *plan->directory)
        return;
    text_format(name, sizeof name, "%s%s%.100s-%s", settings->trace_prefix,
                *settings->trace_prefix ? "-" : "", program, plan->job.label);
    if (*settings->trace_directory)
        text_format(wanted, sizeof wanted, "%s", settings->trace_directory);
    else if (*settings->final_directory)
        file_join(wanted, settings->final_directory, name);
    else
        text_format(wanted, sizeof wanted, "%s", name);

    if (reserve_first_free(plan, wanted, rank, reserve))
        return;
    int cause = errno;
    bool fell_back = strcmp(wanted, name) != 0 && reserve_first_free(plan, name, rank, reserve);
    if (rank == 0)
        log_message("cannot write to %s: %s. %s%s", wanted, strerror(cause),
                    fell_back ? "The trace goes to " : "The application runs untraced.",
                    plan->directory);
}

void runtime_claim_directory(struct job_plan *plan)
{
    choose_directory(plan, 0, plan->job.program, reserve_for_all);
}

void runtime_join_directory(struct job_plan *plan, uint32_t rank)
{
    struct spool_job *job = &plan->job;
    job->launch_key = host_launch_key();
    /* Rank 0's PID is not known here, but the launcher's name for the job is. */
    if (job->ranks > 1 && !slurm_job_label(job->label, sizeof job->label))
        text_format(job->label, sizeof job->label, "%08" PRIx32, (uint32_t)job->launch_key);
    choose_directory(plan, rank, job->program, reserve_for_one);
}
