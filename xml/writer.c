#include "base/text.h"
#include "xml/config_file.h"

#include <string.h>

static void write_value(const struct option_entry *option, const struct settings *settings,
                        FILE *out)
{
    char value[SETTING_TEXT_SIZE];
    option_format(option, settings, value);
    for (const char *at = value; *at; at++) {
        if (strchr("<>&\"\t\r\n", *at))
            fprintf(out, "&#%d;", *at);
        else if (*at == '$')
            fputs("$$", out);
        else
            fputc(*at, out);
    }
}

/* Writes the element whose options start at `index` and share the first `length` letters of
 * their names. Returns the index after them. */
static size_t write_element(size_t index, size_t length, int depth, const struct settings *settings,
                            FILE *out)
{
    char path[64], attribute[72], child[72];
    text_format(path, sizeof path, "%.*s", (int)length, option_table[index].name);
    text_format(attribute, sizeof attribute, "%s@", path);
    text_format(child, sizeof child, "%s%s", path, length ? "/" : "");
    const char *tag = length ? text_basename(path) : "trace";
    const char *rest = option_table[index].name + length;

    fprintf(out, "%*s<%s%s", 2 * depth, "", tag,
            strcmp(rest, "@enabled") ? " enabled=\"yes\"" : "");
    if (!*rest) {
        fputc('>', out);
        write_value(&option_table[index], settings, out);
        fprintf(out, "</%s>\n", tag);
        return index + 1;
    }
    for (; index < option_count && text_starts_with(option_table[index].name, attribute); index++) {
        fprintf(out, " %s=\"", option_table[index].name + length + 1);
        write_value(&option_table[index], settings, out);
        fputc('"', out);
    }
    size_t first_child = index, prefix = strlen(child);
    while (index < option_count && text_starts_with(option_table[index].name, child)) {
        if (index == first_child)
            fputs(">\n", out);
        index = write_element(index, prefix + strcspn(option_table[index].name + prefix, "/@"),
                              depth + 1, settings, out);
    }
    if (index == first_child)
        fputs("/>\n", out);
    else
        fprintf(out, "%*s</%s>\n", 2 * depth, "", tag);
    return index;
}

void config_file_write(const struct settings *settings, FILE *out)
{
    fputs("<?xml version=\"1.0\"?>\n", out);
    write_element(0, 0, 0, settings, out);
}
