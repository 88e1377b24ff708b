#include "analysis/trail.h"

#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { HELD_STEPS = 1 << 16, HELD_BYTES = HELD_STEPS * sizeof(struct trail_step) };

static void give_up(struct trail *trail)
{
    fail(trail->failure, "cannot use a scratch file in %s: %s; TMPDIR names another directory",
         file_temporary_directory(), strerror(errno));
    trail->held.count = trail->stored_bytes = 0;
}

void trail_push(struct trail *trail, const struct trail_step *step)
{
    if (trail->held.count == HELD_STEPS) {
        if (trail->fd < 0)
            trail->fd = file_open_scratch(file_temporary_directory());
        if (trail->fd >= 0 &&
            file_write_at(trail->fd, trail->held.items, HELD_BYTES, trail->stored_bytes))
            trail->stored_bytes += HELD_BYTES;
        else
            give_up(trail);
        trail->held.count = 0;
    }
    VEC_PUSH(trail->held, *step);
}

const struct trail_step *trail_pop(struct trail *trail)
{
    if (!trail->held.count && trail->stored_bytes) {
        trail->stored_bytes -= HELD_BYTES;
        trail->held.count = HELD_STEPS;
        if (!file_read_at(trail->fd, trail->held.items, HELD_BYTES, trail->stored_bytes))
            give_up(trail);
    }
    return trail->held.count ? &trail->held.items[--trail->held.count] : NULL;
}

void trail_free(struct trail *trail)
{
    if (trail->fd >= 0)
        close(trail->fd);
    VEC_FREE(trail->held);
}
