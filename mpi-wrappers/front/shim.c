/* Fortran calls, and C calls that the backend has no wrapper for.
 *
 * The shim leaves a note and calls the MPI library's own Fortran entry, which converts sentinels,
 * descriptors and statuses and then calls MPI_X or PMPI_X. The C wrapper there takes the note and
 * records the call. If none does, the shim records it, without details. */
#include "mpi-wrappers/front/entries.h"
#include "runtime/modules.h"

/* Every argument of an MPI routine is one word, and with hidden string lengths there are at most
 * sixteen. */
#define WORDS(type)                                                                                \
    type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k,        \
        type l, type m, type n, type o, type p

typedef uintptr_t any_function(WORDS(uintptr_t));
any_function shim_call;

/* A binding may call other bindings. A user's callback may too, and that is a call of its own. */
static bool is_part_of_another(const void *caller)
{
    if (this_thread.note == NOTE_BUSY)
        return true;
    struct module_range module = {0};
    struct quiet quiet = quiet_begin();
    bool internal = modules_is_internal_call(&module, caller);
    quiet_end(quiet);
    return internal;
}

uintptr_t shim_call(WORDS(uintptr_t))
{
    const struct entry_point *entry = &entry_points[this_thread.entry];
    struct shim_target *target = &shim_targets[this_thread.entry];
    struct traced_function *function = &bare_functions[entry->function];
    any_function *next = (any_function *)target->next;
    const void *caller = __builtin_return_address(0), *outer_caller = this_thread.note_caller;
    uint32_t outer_note = this_thread.note;

    if (UNLIKELY(outer_note)) {
        if (entry->kind == ENTRY_C && outer_note == function->family) {
            caller = outer_caller;
            outer_note = NOTE_TAKEN;
        } else if (is_part_of_another(caller)) {
            return next(WORDS());
        }
    }
    uint32_t note = entry->kind == ENTRY_C ? NOTE_TAKEN : function->family;
    uint64_t begin_ticks = target->reaches_c ? 0 : runtime_now();
    this_thread.note = note;
    this_thread.note_caller = caller;
    uintptr_t result = next(WORDS());

    if (UNLIKELY(this_thread.note == note)) {
        struct call_key key = {caller, function, 0, SPOOL_NONE, SPOOL_NONE};
        recorder_add_finished(&key, begin_ticks, (uintptr_t)__builtin_dwarf_cfa());
    } else if (UNLIKELY(begin_ticks)) {
        target->reaches_c = true;
    }
    this_thread.note = outer_note;
    this_thread.note_caller = outer_caller;
    return result;
}
