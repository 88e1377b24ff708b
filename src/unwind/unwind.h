/* Walks stacks of code that has no frame pointers. No read of a stack can fault.
 *
 * Each frame is an address just past an instruction, as a return address is. These return how many
 * they found, innermost first, and may change errno. They leave out the tracer's own frames. */
#ifndef SYSPROF_UNWIND_UNWIND_H
#define SYSPROF_UNWIND_UNWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The calling thread's, from the frame that `site` returns to. */
size_t unwind_from_site(const void *site, uintptr_t *frames, size_t room);

/* Of the code that a signal interrupted. Safe in its handler. Where the time is the tracer's, its
 * innermost frame stays. */
size_t unwind_interrupted(const void *context, bool is_tracers_work, uintptr_t *frames,
                          size_t room);

/* Of another thread, which is asleep. It ends early where a frame pointer is needed and not found.
 */
size_t unwind_asleep(uintptr_t pc, uintptr_t sp, uintptr_t *frames, size_t room);

bool unwind_is_in_tracer(uintptr_t frame);

/* Whether a signal handler led here. It may then have interrupted malloc. */
bool unwind_finds_signal_handler(void);

#endif
