#include "xml/config_file.h"

#include "base/text.h"
#include "xml/elements.h"

#include <string.h>

struct writer {
    const struct configuration *config;
    bool with_origins;
    FILE *out;
    struct failure *failure;
    byte_vec value;
};

const char *config_describe_origin(const struct origin *origin, byte_vec *storage)
{
    storage->count = 0;
    bytes_append(storage, origin->source ? origin->source : "default");
    if (origin->line)
        bytes_printf(storage, ":%ld", origin->line);
    char *text = (char *)bytes_as_text(storage);
    if (storage->count)
        text_make_printable(text);
    return text;
}

static void write_value(struct writer *writer, const struct option_entry *option, const void *base)
{
    const char *text = option_format(option, base, &writer->value);
    for (size_t length; *text; text += MAX(length, 1)) {
        length = text_utf8_length(text);
        if (!length || ((uint8_t)*text < ' ' && !strchr("\t\r\n", *text)))
            fail(writer->failure, "the value of %s has a byte that XML cannot hold", option->name);
        else if (strchr("<>&\"\t\r\n", *text))
            fprintf(writer->out, "&#%d;", *text);
        else
            fprintf(writer->out, "%.*s%s", (int)length, text, *text == '$' ? "$" : "");
    }
}

static void write_origins(struct writer *writer, const struct element *element, int depth)
{
    for (const struct option_entry *option = element->first; option < element->children; option++) {
        const char *text =
            config_describe_origin(configuration_origin(writer->config, option), &writer->value);
        fprintf(writer->out, "%*s<!-- %s%s: ", 2 * depth, "", element->length ? "" : "trace",
                option->name);
        for (; *text; text++) /* a comment cannot hold two hyphens in a row */
            fprintf(writer->out, "%c%s", *text, text[0] == '-' && text[1] == '-' ? " " : "");
        fputs(" -->\n", writer->out);
    }
}

/* An element without a switch is shown as off while all that it holds is empty or 0. */
static bool is_shown_on(const struct element *element, const void *base)
{
    const struct option_entry *own = element_switch(element), *text = element_text(element);
    if (own)
        return *(const bool *)option_field(own, base);
    for (const struct option_entry *option = element->first; text && option < element->end;
         option++)
        if (!option_is_default(option, base))
            return true;
    return !text || !element->length ||
           (*text->default_value && strcmp(text->default_value, "0") != 0);
}

static void write_element(struct writer *writer, const struct element *element, const void *base,
                          int depth);

static void write_list(struct writer *writer, const struct element *element, const void *base,
                       int depth)
{
    const struct option_table *table = element->first->items;
    const struct setting_list *list = option_field(element->first, base);
    struct element item = element_of_table(table, element->tag);
    for (size_t i = 0; i < list->count; i++)
        write_element(writer, &item, (const char *)list->items + i * table->struct_size, depth);
}

static void write_element(struct writer *writer, const struct element *element, const void *base,
                          int depth)
{
    const struct option_entry *text = element_text(element);
    FILE *out = writer->out;
    if (writer->with_origins && base == &writer->config->settings)
        write_origins(writer, element, depth);
    if (text && text->type == OPTION_LIST) {
        write_list(writer, element, base, depth);
        return;
    }
    fprintf(out, "%*s<%s enabled=\"%s\"", 2 * depth, "", element->tag,
            is_shown_on(element, base) ? "yes" : "no");
    for (const struct option_entry *option = element->first; option < element->children; option++) {
        if (option == text || option == element_switch(element))
            continue;
        fprintf(out, " %s=\"", element_attribute(element, option));
        write_value(writer, option, base);
        fputc('"', out);
    }
    if (!text && element->children == element->end) {
        fputs("/>\n", out);
        return;
    }
    fputc('>', out);
    if (text)
        write_value(writer, text, base);
    if (element->children < element->end)
        fputc('\n', out);
    for (const struct option_entry *next = element->children; next < element->end;) {
        struct element child = element_child(element, next);
        write_element(writer, &child, base, depth + 1);
        next = child.end;
    }
    fprintf(out, "%*s</%s>\n", element->children < element->end ? 2 * depth : 0, "", element->tag);
}

bool config_write_xml(const struct configuration *config, bool with_origins, FILE *out,
                      struct failure *failure)
{
    struct writer writer = {config, with_origins, out, failure, {0}};
    struct element root = element_of_table(&option_table, "trace");
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    write_element(&writer, &root, &config->settings, 0);
    VEC_FREE(writer.value);
    return !failed(failure);
}
