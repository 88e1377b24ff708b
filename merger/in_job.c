/* The merge inside MPI_Finalize, which must cost the job neither its memory nor its last minutes.
 */
#include "merger/merger.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/free_memory.h"
#include "base/host.h"
#include "spool/directory.h"
#include "spool/header.h"

#include <sys/stat.h>

enum {
    LEAST_MB = 8,
    MOST_MB = 64,
    SYMBOLS_MB = 64, /* for one rank's reading of debug information */
    SLURM_MARGIN_S = 30,
};

/* Sorting in one pass through files needs only the square root of the data's size. */
static int64_t memory_needed_mb(const struct spool_job *job, const char *directory, uint32_t rank)
{
    enum { SPOOL_BYTES_A_SQUARE_MB = 200000 };
    char spool[PATH_MAX], path[PATH_MAX];
    struct stat status = {0};
    if (file_join(spool, directory, SPOOL_DIRECTORY) && spool_rank_path(path, spool, rank))
        stat(path, &status);
    int64_t mb = LEAST_MB;
    while (mb < MOST_MB && mb * mb * SPOOL_BYTES_A_SQUARE_MB < status.st_size)
        mb++;
    return MIN(mb, job->settings.max_memory_mb);
}

/* The node's ranks all merge at once. */
static bool memory_suffices(const struct merge_request *request)
{
    int64_t ranks = MIN(host_local_ranks(), request->job->ranks);
    return free_memory_bytes() >> 20 >= ranks * request->memory_mb + SYMBOLS_MB;
}

static void set_deadline(struct merge_request *request)
{
    int64_t left_ns = request->job->settings.time_budget_ns, slurm_s = host_slurm_seconds_left();
    request->deadline_reason = "it would take longer than the time-budget";
    if (slurm_s - SLURM_MARGIN_S < left_ns / NS_PER_S) {
        left_ns = MAX(0, slurm_s - SLURM_MARGIN_S) * NS_PER_S;
        request->deadline_reason = "the job is near SLURM's time limit";
    }
    request->deadline_ns = clock_ns(CLOCK_MONOTONIC) + (uint64_t)left_ns;
}

bool merge_in_job(struct transport *transport, const struct spool_job *job, const char *directory,
                  struct failure *failure)
{
    struct merge_request request = {.job = job,
                                    .directory = directory,
                                    .output_directory = directory,
                                    .removes_spool = !job->settings.keep_spool,
                                    .memory_mb =
                                        memory_needed_mb(job, directory, transport->worker)};
    if (!transport->all(transport, memory_suffices(&request)))
        return fail(failure, "too little memory is free");
    set_deadline(&request);
    struct merge_result result = {0};
    bool merged = merge_run(transport, &request, &result);
    *failure = result.failure;
    return merged;
}
