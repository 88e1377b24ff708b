#include "probes/function_list.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "runtime/runtime.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

enum { MAX_FILE_BYTES = 64 << 20 };

static struct {
    pthread_mutex_t lock;
    char path[PATH_MAX];
    int error;
    struct map names;
    VEC(const char *) patterns;
} list = {.lock = PTHREAD_MUTEX_INITIALIZER};

static char *trimmed(char *text)
{
    text += strspn(text, TEXT_SPACES);
    for (size_t length = strlen(text); length && strchr(TEXT_SPACES, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* A line is a name, or as Extrae has it, ADDRESS#NAME; or a line of nm's. Otherwise # starts a
 * comment. */
static char *name_in(char *line)
{
    line = trimmed(line);
    char *digits = line + (text_starts_with(line, "0x") ? 2 : 0);
    char *rest = digits + strspn(digits, "0123456789abcdefABCDEF");
    if (*line >= '0' && *line <= '9' && rest > digits && strchr("# \t", *rest)) {
        line = rest + strspn(rest, "# \t");
        line += *line && strchr("TtWw", *line) && line[1] == ' ' ? 2 : 0;
    }
    for (char *at = line; *at; at++) {
        if (*at == '#' && (at == line || strchr(TEXT_SPACES, at[-1]))) {
            *at = '\0';
            break;
        }
    }
    return trimmed(line);
}

static void add_names(char *text)
{
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    for (char *rest, *line = strtok_r(text, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        const char *name = name_in(line);
        if (*name)
            map_put(&list.names, hash_add_words(0, name), 1);
        if (strpbrk(name, "*?") && !strchr(name, '(') && intern_text(name))
            VEC_PUSH(list.patterns, intern_text(name));
    }
}

bool function_list_read(const char *path)
{
    byte_vec contents = {0};
    pthread_mutex_lock(&list.lock);
    /* The second reading, with the job's settings, may follow a change of directory. */
    if (list.error || !list.names.count || !*path ||
        strcmp(text_basename(path), text_basename(list.path)) != 0) {
        text_format(list.path, sizeof list.path, "%s", path);
        map_clear(&list.names);
        list.patterns.count = 0;
        list.error = !*path || file_read_all(path, MAX_FILE_BYTES, &contents) ? 0 : errno;
        if (!list.error && *bytes_as_text(&contents))
            add_names((char *)contents.items);
    }
    pthread_mutex_unlock(&list.lock);
    VEC_FREE(contents);
    return !list.error;
}

void function_list_report_problem(void)
{
    if (list.error)
        runtime_warn("no user function is recorded: cannot read %s: %s", list.path,
                     strerror(list.error));
    else if (*list.path && !list.names.count)
        runtime_warn("no user function is recorded: %s names none", list.path);
}

static bool has_name(const char *name)
{
    VEC_EACH (pattern, list.patterns)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return map_get(&list.names, hash_add_words(0, name));
}

/* Without C++'s parameters, or Fortran's underscore. */
static void shorten(char *name)
{
    size_t length = strlen(name);
    char *at = strrchr(name, ')');
    for (int depth = 0; at && at > name && (depth += (*at == ')') - (*at == '(')) > 0;)
        at--;
    if (at && at > name)
        *at = '\0';
    else if (length && name[length - 1] == '_')
        name[length - 1] = '\0';
}

bool function_list_selects(const char *symbol, const char *readable)
{
    char brief[2048];
    text_format(brief, sizeof brief, "%s", readable);
    shorten(brief);
    pthread_mutex_lock(&list.lock);
    bool is_selected = !*list.path || has_name(symbol) || has_name(readable) || has_name(brief);
    pthread_mutex_unlock(&list.lock);
    return is_selected;
}
