/* The reference page, in Markdown. */
#include "xml/config_file.h"

#include "config/presets.h"

#include <string.h>

static void write_values(FILE *out, const struct option_entry *option)
{
    static const char *const types[] = {
        [OPTION_SWITCH] = "yes, no", [OPTION_NUMBER] = "number", [OPTION_TIME] = "time",
        [OPTION_KEYWORD] = "",       [OPTION_TEXT] = "text",     [OPTION_LIST] = "repeats"};
    fputs(types[option->type], out);
    if (option->keywords && option->type != OPTION_KEYWORD)
        fputs(", ", out);
    for (const char *at = option->keywords; at && *at; at++) {
        if (*at == ' ' || *at == '=')
            fputs(*at == ' ' ? ", " : " or ", out);
        else
            fputc(*at, out);
    }
}

static void write_row(FILE *out, const char *list, const struct option_entry *option)
{
    bool is_attribute = strchr("@", *option->name);
    fprintf(out, "| `%s%s%s` | ",
            list           ? list
            : is_attribute ? "trace"
                           : "",
            list && !is_attribute ? "/" : "", option->name);
    write_values(out, option);
    fprintf(out, *option->default_value ? " | `%s` | %s |\n" : " |%s | %s |\n",
            option->default_value, option->help);
    for (size_t i = 0; option->items && i < option->items->count; i++)
        write_row(out, option->name, &option->items->entries[i]);
}

static void write_table(FILE *out, bool not_applied)
{
    fputs("| Option | Values | Default | Meaning |\n| --- | --- | --- | --- |\n", out);
    OPTION_EACH (option, option_table)
        if (option->is_not_applied == not_applied)
            write_row(out, NULL, option);
}

void config_write_reference(FILE *out)
{
    fputs("# Options\n\n`a/b` is the text of the element `b` inside `a`, and `a@b` is an attribute "
          "of `a`.\n\n",
          out);
    write_table(out, false);
    fputs("\n## Accepted, but not applied\n\nThis release checks and converts these, and names "
          "them in a warning.\n\n",
          out);
    write_table(out, true);
    fputs("\n## Presets\n\n| Preset | Records |\n| --- | --- |\n", out);
    for (const struct preset *preset = presets; preset->name; preset++)
        fprintf(out, "| `%s` | %s |\n", preset->name, preset->help);
}
