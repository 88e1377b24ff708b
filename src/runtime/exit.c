/* Ending through exit or _exit, without MPI_Finalize. */
#include "runtime/process.h"
#include "runtime/thread_state.h"

#include <sys/syscall.h>
#include <unistd.h>

static void finish_at_exit(int status, void *unused)
{
    (void)unused;
    if (!process_is_traced())
        return;
    runtime_note_ending(SPOOL_ENDED_EXIT, status & 0xff);
    /* A signal handler that calls exit may have interrupted us inside a lock. The mapped buffers
     * then keep the records, as after a kill. */
    if (this_thread.note == NOTE_BUSY)
        return;
    bool announce = traced_process.phase == PHASE_RECORDING && traced_process.rank == 0;
    struct quiet quiet = quiet_begin();
    process_finish_at_exit();
    if (announce)
        runtime_announce(false, NULL);
    quiet_end(quiet);
}

/* Registered this early, it runs after every destructor, and those may still call MPI. */
__attribute__((constructor)) static void register_exit_handler(void)
{
    on_exit(finish_at_exit, NULL);
}

INTERPOSED void _exit(int status)
{
    process_note_death(SPOOL_ENDED_EXIT, status & 0xff);
    /* Not through dlsym, which is unsafe in a signal handler and in a vfork child. */
    for (;;)
        syscall(SYS_exit_group, status);
}

INTERPOSED void _Exit(int status)
{
    _exit(status);
}
