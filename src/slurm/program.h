/* Whether a program can take our library. */
#ifndef SYSPROF_SLURM_PROGRAM_H
#define SYSPROF_SLURM_PROGRAM_H

enum program_fitness {
    PROGRAM_FITS,
    PROGRAM_WOULD_NOTICE, /* it is linked with Extrae, or has no MPI and looks for one */
    PROGRAM_IS_SANITIZED,
    PROGRAM_IS_FOREIGN
};

/* `name` is looked for along `search_path`, unless it has a slash. A script fits. */
enum program_fitness program_fitness_of(const char *name, const char *search_path);

#endif
