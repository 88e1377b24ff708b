/* Finds the known name that a misspelt one was meant to be. */
#ifndef SYSPROF_BASE_SUGGESTION_H
#define SYSPROF_BASE_SUGGESTION_H

#include <stddef.h>

struct suggestion {
    const char *misspelt;
    size_t distance; /* of the best, plus 1; 0 while there is none */
    char best[64], phrase[96];
};

void suggestion_offer(struct suggestion *suggestion, const char *known, size_t length);

/* "; did you mean <name>?" with those brackets, or "". */
const char *suggestion_phrase(struct suggestion *suggestion, const char *open, const char *close);

#endif
