/* Adds to a set what its ranks recorded after MPI_Finalize. */
#ifndef SYSPROF_PROTO_LATE_READER_H
#define SYSPROF_PROTO_LATE_READER_H

#include "proto/set_reader.h"

/* In place of a file's number, in the index. */
enum { LATE_FILE = -1 };

/* `directory` is the job's, which a set that was merged for one reading does not lie in. */
void late_reader_open(struct set_reader *set, const char *directory);

bool late_reader_read(struct set_reader *set, const struct index_row *entry,
                      struct set_block *block);

/* Gives regions the ends that came late. */
void late_reader_end_regions(struct set_reader *set, uint32_t rank, struct region_row *rows,
                             size_t count);

void late_reader_close(struct set_reader *set);

#endif
