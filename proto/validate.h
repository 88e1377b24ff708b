/* The limits that a set must keep. docs/trace-format.md states them. */
#ifndef SYSPROF_PROTO_VALIDATE_H
#define SYSPROF_PROTO_VALIDATE_H

#include "proto/set_reader.h"

/* About nine years, so that sums of a few times cannot overflow. */
#define SET_MAX_TIME_NS (INT64_C(1) << 58)

enum { SET_MAX_RANKS = 1 << 24, SET_MAX_BLOCK_BYTES = 64 << 20 };

bool manifest_is_valid(const struct set_reader *set);
bool block_is_valid(const struct set_reader *set, enum block_kind kind,
                    const struct set_block *block);

#endif
