/* The input is a configuration in any dialect. What is accepted must convert and read back. */
#include "base/intern.h"
#include "xml/config_file.h"

#include <stdlib.h>
#include <string.h>

static struct cursor input;

static void read_input(const char *path, struct configuration *config)
{
    config_text_read(path, input, config);
}

static bool reads(struct configuration *config, const void *text, size_t size)
{
    input = cursor_over(text, size);
    configuration_load(config, (struct config_flags){.files = (char *[]){"input"}, .file_count = 1},
                       read_input);
    VEC_FREE(config->messages);
    return !config->has_error;
}

/* NULL if the syntax cannot hold a value. */
static char *convert(const struct configuration *config, bool to_json)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    bool done =
        (to_json ? config_write_json : config_write_xml)(config, false, out, &(struct failure){""});
    fclose(out);
    if (!done)
        free(text);
    return done ? text : NULL;
}

static void check_conversion(const struct configuration *config, bool to_json)
{
    static struct configuration again;
    char *first = convert(config, to_json);
    if (!first)
        return;
    char *second = reads(&again, first, strlen(first)) ? convert(&again, to_json) : NULL;
    if (!second || strcmp(first, second) != 0)
        abort();
    free(first);
    free(second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct configuration config;
    if (reads(&config, data, size)) {
        check_conversion(&config, false);
        check_conversion(&config, true);
    }
    intern_forget_all();
    return 0;
}
