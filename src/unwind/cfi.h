/* Reads a module's call frame information, which says how to get from a frame to its caller's.
 * It allocates nothing and takes no lock. */
#ifndef SYSPROF_UNWIND_CFI_H
#define SYSPROF_UNWIND_CFI_H

#include <stdbool.h>
#include <stdint.h>

/* The frame's address (CFA) is the stack pointer before the call. */
enum cfa_rule {
    CFA_UNKNOWN,
    CFA_FROM_SP,
    CFA_FROM_FP,
    CFA_SAVED_NEAR_FP, /* in a frame that has aligned its stack */
    CFA_IN_PLT,
    CFA_IN_SIGNAL_CONTEXT,
};

enum saved_rule { SAVED_NOWHERE, SAVED_IN_PLACE, SAVED_NEAR_CFA, SAVED_NEAR_FP };

/* Compilers need no other registers than these three to find a frame. */
struct frame_rule {
    int32_t cfa_offset, return_offset, fp_offset;
    uint8_t cfa, return_address, fp, unused;
};

/* `table` is the module's .eh_frame_hdr. */
struct frame_rule cfi_find_rule(const uint8_t *table, uintptr_t address);

/* The start of the function that has the address, or 0. */
uintptr_t cfi_find_function(const uint8_t *table, uintptr_t address);

#endif
