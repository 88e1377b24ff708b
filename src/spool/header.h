/* The head of a rank's spool file, and where that rank's files lie. */
#ifndef SYSPROF_SPOOL_HEADER_H
#define SYSPROF_SPOOL_HEADER_H

#include "base/bytes.h"
#include "spool/format.h"

#include <limits.h>
#include <stdbool.h>

void spool_header_seal(struct spool_header *header);
bool spool_header_is_valid(const struct spool_header *header);
void spool_status_seal(struct spool_status *status);
bool spool_status_is_valid(const struct spool_status *status);
uint32_t spool_chunk_checksum(const struct spool_chunk *chunk);

/* Whether a filling of a buffer can be read without those before it. A thread's needs a digest of
 * them, whose size this gives. */
bool spool_filling_is_opening(uint32_t stream, uint64_t position, struct cursor filling,
                              size_t *digest_size);

/* By its PID if we can see it; from elsewhere, by its heartbeat. */
bool spool_process_is_alive(const struct spool_header *header);

bool spool_rank_path(char path[PATH_MAX], const char *spool_directory, uint32_t rank);

/* The places where a rank's buffers may be. The first is the spool directory; the
 * others are on the node. */
enum { SPOOL_BUFFER_PLACES = 4 };
#define SITE_SCRATCH_VARIABLE "SLURM_TMPDIR"
bool spool_buffers_path(char path[PATH_MAX], int place, const char *spool_directory,
                        uint64_t job_id, uint32_t rank);

#endif
