/* The XSD, for editors. It knows names only as Extrae spells them, and leaves ranges to
 * sysprof-config. */
#include "xml/config_file.h"

#include "base/text.h"
#include "xml/elements.h"
#include "xml/vocabulary.h"

#include <string.h>

#define DECIMAL "[0-9.]+([eE][+\\-]?[0-9]+)?"
#define SWITCH_WORDS "yes no true false on off 1 0"

static void write_words(FILE *out, const char *words)
{
    fputc('|', out);
    for (; *words; words++) {
        if (*words >= 'a' && *words <= 'z')
            fprintf(out, "[%c%c]", *words, *words + 'A' - 'a');
        else
            fputc(strchr(" =", *words) ? '|' : *words, out);
    }
}

/* A value may also be empty, or come from a variable. */
static void write_type(FILE *out, const struct option_entry *option, int number)
{
    fprintf(out,
            "<xs:simpleType name=\"value%d\"><xs:restriction base=\"xs:token\"><xs:pattern "
            "value=\"(.*$.*",
            number);
    if (option->type == OPTION_TEXT)
        fputs("|.*", out);
    else if (option->type == OPTION_TIME || option->type == OPTION_NUMBER)
        fprintf(out, "|" DECIMAL "%s",
                option->type == OPTION_TIME ? " ?\\p{L}*"
                : option->takes_multiples   ? "[kmgtKMGT]?"
                                            : "");
    if (option->type == OPTION_SWITCH || option->keywords)
        write_words(out, option->keywords ? option->keywords : SWITCH_WORDS);
    fputs(")?\"/></xs:restriction></xs:simpleType>\n", out);
}

struct writer {
    FILE *out;
    VEC(const struct option_entry *) typed; /* type N is that of the Nth */
};

static int type_of(struct writer *writer, const struct option_entry *option)
{
    VEC_EACH (known, writer->typed)
        if ((*known)->type == option->type && (*known)->keywords == option->keywords &&
            (*known)->takes_multiples == option->takes_multiples)
            return (int)(known - writer->typed.items);
    VEC_PUSH(writer->typed, option);
    return (int)writer->typed.count - 1;
}

static void write_help(FILE *out, const char *help)
{
    fprintf(out, "<xs:annotation><xs:documentation>%s</xs:documentation></xs:annotation>", help);
}

/* The name's last part, if the rest is `path` and then `separator`. */
static const char *own_name(const struct foreign_name *foreign, const char *path, char separator)
{
    const char *rest = text_starts_with(foreign->name, path) ? foreign->name + strlen(path) : NULL;
    if (rest && (*path || separator == '@'))
        rest = *rest == separator ? rest + 1 : NULL;
    return rest && !strpbrk(rest, "/@") ? rest : NULL;
}

static void write_in_capitals(FILE *out, const char *name)
{
    fputs("<xs:attribute name=\"", out);
    for (; *name; name++)
        fputc(*name >= 'a' && *name <= 'z' ? *name + 'A' - 'a' : *name, out);
    fputs("\" type=\"value0\"/>\n", out);
}

static void write_attributes(struct writer *writer, const struct element *element, const char *path)
{
    FILE *out = writer->out;
    if (!element_switch(element))
        fputs("<xs:attribute name=\"enabled\" type=\"value0\"/>\n", out);
    for (const struct option_entry *option = element->first; option < element->children; option++) {
        if (!element_attribute(element, option))
            continue;
        fprintf(out, "<xs:attribute name=\"%s\" type=\"value%d\">",
                element_attribute(element, option), type_of(writer, option));
        write_help(out, option->help);
        fputs("</xs:attribute>\n", out);
        if (text_starts_with(element_attribute(element, option), "sig"))
            write_in_capitals(out, element_attribute(element, option));
    }
    for (const struct foreign_name *foreign = foreign_names; foreign->name; foreign++)
        if (own_name(foreign, path, '@'))
            fprintf(out, "<xs:attribute name=\"%s\"/>\n", own_name(foreign, path, '@'));
}

static void write_element(struct writer *writer, struct element element, const char *parent_path)
{
    FILE *out = writer->out;
    char path[128];
    const struct option_entry *text = element_text(&element);
    text_format(path, sizeof path, "%s%s%s", parent_path ? parent_path : "",
                parent_path && *parent_path ? "/" : "", parent_path ? element.tag : "");
    fprintf(out, "<xs:element name=\"%s\">", element.tag);
    if (text)
        write_help(out, text->help);
    if (text && text->type == OPTION_LIST) {
        element = element_of_table(text->items, element.tag);
        text = element_text(&element);
    }
    if (text && element.children == element.end) {
        fprintf(out, "<xs:complexType><xs:simpleContent><xs:extension base=\"value%d\">\n",
                type_of(writer, text));
        write_attributes(writer, &element, path);
        fputs("</xs:extension></xs:simpleContent></xs:complexType></xs:element>\n", out);
        return;
    }
    fputs("<xs:complexType mixed=\"true\"><xs:choice minOccurs=\"0\" maxOccurs=\"unbounded\">\n",
          out);
    for (const struct option_entry *next = element.children; next < element.end;) {
        struct element child = element_child(&element, next);
        write_element(writer, child, path);
        next = child.end;
    }
    for (const struct foreign_name *foreign = foreign_names; foreign->name; foreign++)
        if (own_name(foreign, path, '/'))
            fprintf(out, "<xs:element name=\"%s\"/>\n", own_name(foreign, path, '/'));
    fputs("</xs:choice>\n", out);
    write_attributes(writer, &element, path);
    fputs("</xs:complexType></xs:element>\n", out);
}

void config_write_schema(FILE *out)
{
    struct writer writer = {.out = out};
    type_of(&writer, option_find(&option_table, "@enabled"));
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<xs:schema "
          "xmlns:xs=\"http://www.w3.org/2001/XMLSchema\">\n",
          out);
    write_element(&writer, element_of_table(&option_table, "trace"), NULL);
    VEC_EACH (option, writer.typed)
        write_type(out, *option, (int)(option - writer.typed.items));
    fputs("</xs:schema>\n", out);
    VEC_FREE(writer.typed);
}
