/* A test program is a list of scenarios, and its first argument picks one. A comment such as
 * "at-sign name" marks a line that a test refers to. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }
#define CHECK(condition) check(condition, #condition, __LINE__)

struct scenario {
    const char *name;
    void (*run)(void);
};

static int rank, ranks;
static const char *argument = "";

static inline void check(int condition, const char *text, int line)
{
    if (!condition) {
        fprintf(stderr, "line %d: not true: %s\n", line, text);
        _exit(99);
    }
}

/* The list ends with an empty entry. */
static inline int run_scenario(int argc, char **argv, const struct scenario *list, int threading)
{
    while (list->name && (argc < 2 || strcmp(list->name, argv[1]) != 0))
        list++;
    if (!list->name)
        return 98;
    argument = argc > 2 ? argv[2] : "";
    int provided;
    MPI_Init_thread(&argc, &argv, threading, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    list->run();
    MPI_Finalize();
    if (rank == 0)
        puts("done");
    return 0;
}

#endif
