#include "config/load.h"

#include "base/macros.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const char *switched_off[3];
} presets[] = {
    {"default", {NULL}},
    {"minimal", {"system@enabled", "disk@enabled", NULL}},
};

static void add_line(struct diagnostics *diagnostics, const char *format, va_list arguments)
{
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    text_make_printable(line);
    bytes_put(&diagnostics->lines, line, strlen(line) + 1);
}

void diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(diagnostics, format, arguments);
    va_end(arguments);
}

void diagnostics_error(struct diagnostics *diagnostics, const char *format, ...)
{
    diagnostics->has_error = true;
    va_list arguments;
    va_start(arguments, format);
    add_line(diagnostics, format, arguments);
    va_end(arguments);
}

const char *diagnostics_next(const struct diagnostics *diagnostics, const char *previous)
{
    const char *first = (const char *)diagnostics->lines.items;
    size_t offset = previous ? (size_t)(previous - first) + strlen(previous) + 1 : 0;
    return offset < diagnostics->lines.count ? first + offset : NULL;
}

void settings_apply_preset(struct settings *settings, const char *name,
                           struct diagnostics *diagnostics)
{
    char known[256] = "";
    for (size_t i = 0; i < COUNT_OF(presets); i++) {
        if (strcasecmp(name, presets[i].name) == 0) {
            struct failure never = {""};
            for (const char *const *option = presets[i].switched_off; *option; option++)
                settings_set(settings, *option, "no", &never);
            return;
        }
        text_format(known + strlen(known), sizeof known - strlen(known), " %s", presets[i].name);
    }
    diagnostics_error(diagnostics, "the preset \"%s\" is not one of:%s", name, known);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void apply_files(struct settings *settings, const char *list,
                        settings_file_reader *read_file, struct diagnostics *diagnostics)
{
    while (*list) {
        char path[PATH_MAX];
        size_t length = strcspn(list, ":");
        text_format(path, sizeof path, "%.*s", (int)length, list);
        if (length)
            read_file(path, settings, diagnostics);
        list += length + (list[length] == ':');
    }
}

static void apply_variable(struct settings *settings, const char *name, const char *option,
                           struct diagnostics *diagnostics)
{
    struct failure failure = {""};
    const char *value = variable(name);
    if (value && !settings_set(settings, option, value, &failure))
        diagnostics_error(diagnostics, "%s: %s", name, failure.text);
}

void settings_load(struct settings *settings, settings_file_reader *read_file,
                   struct diagnostics *diagnostics)
{
    const char *preset = variable("SYSPROF_PRESET");
    const char *files = variable("SYSPROF_CONFIG");
    if (!files)
        files = variable("EXTRAE_CONFIG_FILE");

    settings_set_defaults(settings);
    if (preset)
        settings_apply_preset(settings, preset, diagnostics);
    if (files)
        apply_files(settings, files, read_file, diagnostics);
    if (diagnostics->has_error)
        settings_set_defaults(settings);
    apply_variable(settings, "SYSPROF_OUTPUT", "storage/trace-directory", diagnostics);
    apply_variable(settings, "SYSPROF_CLOCK", "clock@source", diagnostics);
}
