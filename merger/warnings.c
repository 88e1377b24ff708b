#include "merger/merge.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Each is stored as a text whose first character is its kind, so that damage sorts first. */
static char mark_of(Sysprof__Warning__Kind kind)
{
    return (char)('z' - kind);
}

void merge_warn(struct merge *merge, Sysprof__Warning__Kind kind, const char *format, ...)
{
    char text[2 * PATH_MAX] = {mark_of(kind)};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + 1, sizeof text - 1, format, arguments);
    va_end(arguments);
    text_make_utf8(text);
    bytes_put_text(&merge->warnings, text);
}

static int compare_texts(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static void sort_without_repeats(byte_vec *bytes)
{
    VEC(const char *) texts = {0};
    byte_vec sorted = {0};
    for (struct cursor in = cursor_over(bytes->items, bytes->count); cursor_has_more(&in);)
        VEC_PUSH(texts, cursor_text(&in));
    VEC_SORT(texts, compare_texts);
    VEC_EACH (text, texts)
        if (text == texts.items || strcmp(text[-1], *text) != 0)
            bytes_put_text(&sorted, *text);
    VEC_FREE(texts);
    VEC_FREE(*bytes);
    *bytes = sorted;
}

void gather_warnings(struct merge *merge, byte_vec *packets, struct failure *first_damage)
{
    team_gather(&merge->team, &merge->warnings, sort_without_repeats);
    struct cursor in = cursor_over(merge->warnings.items, merge->warnings.count);
    for (const char *text; *(text = cursor_text(&in));) {
        Sysprof__Warning warning = SYSPROF__WARNING__INIT;
        PROTO_SET(warning, kind, mark_of(0) - *text);
        warning.text = (char *)text + 1;
        packet_put(packets, &warning);
        if (warning.kind == WARN_DAMAGE)
            fail(first_damage, "%s", warning.text);
    }
}
