/* From a file's bytes to an XML tree. */
#include "xml/config_file.h"

#include "base/file.h"
#include "xml/extrae.h"

#include <errno.h>
#include <libxml/parser.h>
#include <string.h>

enum { MAX_FILE_BYTES = 4 << 20 };

struct parse_error {
    struct failure message;
    int line;
};

static void keep_first_error(void *context, const xmlError *error)
{
    struct parse_error *first = ((xmlParserCtxt *)context)->_private;
    if (error->level != XML_ERR_FATAL || failed(&first->message) || !error->message)
        return;
    first->line = error->line;
    fail(&first->message, "%.*s", (int)strcspn(error->message, "\n"), error->message);
}

static xmlDoc *parse(struct cursor text, const char *encoding, int options,
                     struct parse_error *error)
{
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser)
        return NULL;
    *error = (struct parse_error){0};
    parser->_private = error;
    /* On the parser, not global: the application may use libxml2 too. The cast covers releases
     * in which the error is not const. */
    parser->sax->serror = (xmlStructuredErrorFunc)keep_first_error;
    xmlDoc *document =
        xmlCtxtReadMemory(parser, (const char *)text.at, (int)(text.end - text.at), NULL, encoding,
                          options | XML_PARSE_NONET | XML_PARSE_BIG_LINES);
    xmlFreeParserCtxt(parser);
    return document;
}

/* XML allows nothing before its declaration, but people leave blank lines there. Returns how
 * many lines were skipped. */
static int skip_leading_space(struct cursor *text)
{
    int lines = 0;
    if (text->end - text->at >= 3 && memcmp(text->at, "\xef\xbb\xbf", 3) == 0)
        text->at += 3;
    for (; cursor_has_more(text) && *text->at && strchr(" \t\r\n", *text->at); text->at++)
        lines += *text->at == '\n';
    return lines;
}

static void read_text(struct cursor text, struct extrae_file *file)
{
    file->skipped_lines = skip_leading_space(&text);
    if (!cursor_has_more(&text)) {
        diagnostics_error(file->diagnostics, "%s:1: the file is empty", file->path);
        return;
    }
    struct parse_error error = {0};
    xmlDoc *document = parse(text, NULL, 0, &error);
    if (!document && strstr(error.message.text, "UTF-8"))
        document = parse(text, "ISO-8859-1", XML_PARSE_IGNORE_ENC, &error);
    if (document)
        extrae_apply(file, xmlDocGetRootElement(document));
    else
        diagnostics_error(file->diagnostics, "%s:%d: not well-formed XML: %s", file->path,
                          error.line + file->skipped_lines, error.message.text);
    xmlFreeDoc(document);
}

void config_file_read(const char *path, struct settings *settings, struct diagnostics *diagnostics)
{
    struct extrae_file file = {.path = path, .settings = settings, .diagnostics = diagnostics};
    byte_vec contents = {0};
    if (file_read_all(path, MAX_FILE_BYTES, &contents))
        read_text(cursor_over(contents.items, contents.count), &file);
    else
        diagnostics_error(diagnostics, "%s: cannot read it: %s", path,
                          errno == EFBIG ? "it is larger than 4 MB" : strerror(errno));
    VEC_FREE(contents);
}
