/* Through SAX, with no handler that could load anything. */
#include "xml/tree.h"

#include "base/text.h"

#include <libxml/parser.h>
#include <libxml/parserInternals.h>
#include <string.h>

struct builder {
    struct tree *tree;
    xmlParserCtxt *parser;
    const char *text;
    const char *counted; /* up to where the lines are */
    long line, skipped_lines;
    int depth;
    struct node *open[TREE_MAX_DEPTH + 1];
    byte_vec texts[TREE_MAX_DEPTH + 1];
    bool has_failed;
};

static void stop(struct builder *builder)
{
    builder->has_failed = true;
    xmlStopParser(builder->parser);
}

/* Places must come in their order. */
static long line_at(struct builder *builder, const char *place)
{
    for (; builder->counted < place; builder->counted++)
        builder->line += *builder->counted == '\n';
    return builder->line;
}

/* libxml2 tells only where a tag ends, so its parts are found in the text. */
static const char *find_attribute(const char *at, const char *end, const char *name)
{
    size_t length = strlen(name);
    for (const char *place = at; place < end; place++) {
        const char *close = *place == '"' || *place == '\'' ? strchr(place + 1, *place) : NULL;
        if (close)
            place = close;
        else if (strchr(TEXT_SPACES, *place) && strncmp(place + 1, name, length) == 0 &&
                 strchr("=" TEXT_SPACES, place[1 + length]))
            return place + 1;
    }
    return at;
}

static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                          int attribute_count, int defaulted, const xmlChar **attributes)
{
    (void)prefix, (void)uri, (void)namespace_count, (void)namespaces, (void)defaulted;
    struct builder *builder = context;
    struct tree *tree = builder->tree;
    const char *end = builder->text + MAX(xmlByteConsumed(builder->parser), 0);
    const char *at = memrchr(builder->text, '<', (size_t)(end - builder->text));
    long line = line_at(builder, at = at ? at : end);
    struct node *element = tree_allows_depth(tree, builder->depth + 1, line)
                               ? tree_add(tree, builder->open[builder->depth],
                                          tree_keep(tree, name, (size_t)xmlStrlen(name)), line)
                               : NULL;
    if (!element) {
        stop(builder);
        return;
    }
    builder->open[++builder->depth] = element;
    builder->texts[builder->depth].count = 0;
    /* Each is a name, a prefix, a URI, and the start and the end of its value. */
    for (const xmlChar **parts = attributes; attribute_count-- > 0; parts += 5) {
        if (parts[1])
            continue;
        at = find_attribute(at, end, (const char *)parts[0]);
        struct node *node =
            tree_add(tree, element, tree_keep(tree, parts[0], (size_t)xmlStrlen(parts[0])),
                     line_at(builder, at));
        if (!node)
            return;
        node->kind = NODE_ATTRIBUTE;
        node->value =
            tree_keep_trimmed(tree, (const char *)parts[3], (size_t)(parts[4] - parts[3]));
    }
}

static void end_element(void *context, const xmlChar *name, const xmlChar *prefix,
                        const xmlChar *uri)
{
    (void)name, (void)prefix, (void)uri;
    struct builder *builder = context;
    byte_vec *text = &builder->texts[builder->depth];
    if (builder->depth)
        builder->open[builder->depth--]->value =
            tree_keep_trimmed(builder->tree, (char *)text->items, text->count);
}

static void add_text(void *context, const xmlChar *text, int length)
{
    struct builder *builder = context;
    bytes_put(&builder->texts[builder->depth], text, (size_t)length);
}

static void refuse_entity(void *context, const xmlChar *name, int type, const xmlChar *public_id,
                          const xmlChar *system_id, xmlChar *content) // NOLINT: libxml2's type
{
    (void)type, (void)public_id, (void)system_id, (void)content;
    struct builder *builder = context;
    source_error(
        builder->tree->source, xmlSAX2GetLineNumber(builder->parser) + builder->skipped_lines,
        "it declares the entity \"%.80s\", and entities are not read; use $NAME$ or a second file",
        name);
    stop(builder);
}

static void note_error(void *context, const xmlError *error)
{
    struct builder *builder = context;
    if (builder->has_failed || error->level < XML_ERR_ERROR ||
        error->domain == XML_FROM_NAMESPACE || !error->message)
        return;
    const char *line = builder->text;
    for (int number = 1; number < error->line && strchr(line, '\n'); number++)
        line = strchr(line, '\n') + 1;
    line += strspn(line, " \t");
    int length = (int)MIN(strcspn(line, "\r\n"), 80);
    source_error(builder->tree->source, MAX(error->line, 1) + builder->skipped_lines,
                 "not well-formed XML: %.*s%s%.*s", (int)strcspn(error->message, "\n"),
                 error->message, length ? ", at: " : "", length, line);
    builder->has_failed = true;
}

bool parse_xml(struct tree *tree, const char *text)
{
    /* XML allows nothing before its declaration, but people leave blank lines there. */
    struct builder builder = {.tree = tree,
                              .text = text + strspn(text, TEXT_SPACES),
                              .counted = text,
                              .line = 1,
                              .open = {&tree->root}};
    builder.skipped_lines = line_at(&builder, builder.text) - 1;
    builder.parser = xmlCreateMemoryParserCtxt(builder.text, (int)strlen(builder.text));
    if (!builder.parser) {
        source_error(tree->source, 0, "out of memory");
        return false;
    }
    /* NOENT only decodes &amp; and its like, since no entity can be declared. */
    xmlCtxtUseOptions(builder.parser, XML_PARSE_NONET | XML_PARSE_NOENT | XML_PARSE_IGNORE_ENC);
    *builder.parser->sax = (xmlSAXHandler){
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = start_element,
        .endElementNs = end_element,
        .characters = add_text,
        .cdataBlock = add_text,
        .ignorableWhitespace = add_text,
        .entityDecl = refuse_entity,
        .serror =
            (xmlStructuredErrorFunc)note_error, /* whose error is not const in every release */
    };
    builder.parser->userData = &builder;
    if (xmlParseDocument(builder.parser) != 0 && !builder.has_failed)
        note_error(&builder, &(xmlError){.level = XML_ERR_FATAL, .message = "it cannot be read"});
    xmlFreeDoc(builder.parser->myDoc);
    xmlFreeParserCtxt(builder.parser);
    for (size_t i = 0; i < COUNT_OF(builder.texts); i++)
        VEC_FREE(builder.texts[i]);
    return !builder.has_failed && tree->root.children;
}
