/* The tracer keeps its descriptors at high numbers. Programs and scripts name the low ones
 * themselves, as in "exec 12>file", and bash takes one of ours there for its own. */
#ifndef SYSPROF_BASE_DESCRIPTOR_H
#define SYSPROF_BASE_DESCRIPTOR_H

/* The lowest that we use. It leaves 128 below the limit, or below 1,024. */
int descriptor_first_high(void);

/* The kernel stalls for milliseconds when it enlarges the table of a process that has threads. */
void descriptor_enlarge_table(void);

#endif
