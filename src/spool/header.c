#include "spool/header.h"

#include "base/clock.h"
#include "base/crc32c.h"
#include "base/host.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static uint32_t header_checksum(const struct spool_header *header)
{
    size_t start = offsetof(struct spool_header, job_id);
    return crc32c(0, (const char *)header + start, offsetof(struct spool_header, status) - start);
}

void spool_header_seal(struct spool_header *header)
{
    memcpy(header->magic, SPOOL_RANK_MAGIC, SPOOL_MAGIC_SIZE);
    header->version = SPOOL_VERSION;
    header->checksum = header_checksum(header);
    spool_status_seal(&header->status);
}

bool spool_header_is_valid(const struct spool_header *header)
{
    return memcmp(header->magic, SPOOL_RANK_MAGIC, SPOOL_MAGIC_SIZE) == 0 &&
           header->version == SPOOL_VERSION && header->checksum == header_checksum(header);
}

static uint32_t status_checksum(const struct spool_status *status)
{
    size_t start = offsetof(struct spool_status, revision);
    return crc32c(0, (const char *)status + start, sizeof *status - start);
}

void spool_status_seal(struct spool_status *status)
{
    status->checksum = status_checksum(status);
}

bool spool_status_is_valid(const struct spool_status *status)
{
    return status->checksum == status_checksum(status) && status->ending <= SPOOL_ENDED_SIGNAL;
}

uint32_t spool_chunk_checksum(const struct spool_chunk *chunk)
{
    size_t start = offsetof(struct spool_chunk, payload_checksum);
    return crc32c(0, (const char *)chunk + start, sizeof *chunk - start);
}

bool spool_filling_is_opening(uint32_t stream, uint64_t position, struct cursor filling,
                              size_t *digest_size)
{
    if (!spool_stream_has_calls(stream) || position == 0)
        return true;
    bool restarts = cursor_number(&filling) == SPOOL_RESTART;
    cursor_number(&filling);
    bool has_digest = restarts && cursor_number(&filling) == SPOOL_DIGEST;
    *digest_size = has_digest ? cursor_number(&filling) : 0;
    return has_digest;
}

bool spool_process_is_alive(const struct spool_header *header)
{
    if (header->process_birth && header->pid_space == host_pid_space())
        return host_process_birth(header->pid) == header->process_birth;
    /* The slack covers a stalled file system, and clocks that differ between nodes. */
    const struct spool_status *status = &header->status;
    uint64_t silence_ns = 3 * status->heartbeat_period_ns + 10 * NS_PER_S;
    return !status->final_length &&
           clock_ns(CLOCK_REALTIME) < status->heartbeat_unix_ns + silence_ns;
}

bool spool_rank_path(char path[PATH_MAX], const char *spool_directory, uint32_t rank)
{
    return text_format(path, PATH_MAX, "%s/rank-%u.spool", spool_directory, rank);
}

bool spool_buffers_path(char path[PATH_MAX], int place, const char *spool_directory,
                        uint64_t job_id, uint32_t rank)
{
    if (place == 0)
        return text_format(path, PATH_MAX, "%s/rank-%u.buffers", spool_directory, rank);
    const char *directory = place == 1   ? "/dev/shm"
                            : place == 2 ? "/tmp"
                                         : getenv(SITE_SCRATCH_VARIABLE);
    return directory && *directory == '/' &&
           text_format(path, PATH_MAX, "%s/sysprof-%016" PRIx64 "-%u.buffers", directory, job_id,
                       rank);
}
