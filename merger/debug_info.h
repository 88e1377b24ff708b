/* Finding things in one module's DWARF. Addresses are as in the file. */
#ifndef SYSPROF_MERGER_DEBUG_INFO_H
#define SYSPROF_MERGER_DEBUG_INFO_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

bool debug_info_find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit);

/* The innermost function at `address`, even an inlined one. */
bool debug_info_find_function(Dwarf_Die *unit, Dwarf_Addr address, Dwarf_Die *function);

/* The linker's name if it has one, else the source's. NULL if it has neither. */
const char *debug_info_link_name(Dwarf_Die *die);

/* A function that ends by jumping to MPI leaves its caller's return address. Where the compiler
 * recorded just one such jump, this gives an address within it; else one within the call. */
Dwarf_Addr debug_info_find_call(Dwfl_Module *module, Dwarf *dwarf, Dwarf_Addr return_address,
                                const char *mpi_function);

#endif
