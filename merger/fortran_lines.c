#include "merger/fortran_lines.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/vec.h"

#include <ctype.h>
#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* The code around a call that has the wrong line, and the sound lines on either side of it. */
struct stretch {
    Dwarf_Addr begin, end;
    int line_before, line_after, last_line;
};

typedef VEC(int) line_vec;

static struct stretch find_stretch(const struct fortran_call *call, int wrong_line)
{
    struct stretch stretch = {.line_before = wrong_line};
    Dwarf_Lines *rows;
    size_t count = 0;
    dwarf_getsrclines(call->unit, &rows, &count);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr address = 0;
        int line = 0;
        dwarf_lineaddr(row, &address);
        dwarf_lineno(row, &line);
        const char *file = dwarf_linesrc(row, NULL, NULL);
        if (dwarf_haspc(call->procedure, address) <= 0 || !file || !strstr(call->file, file))
            continue;
        stretch.last_line = MAX(stretch.last_line, line);
        if (address <= call->address && line != wrong_line) {
            stretch.line_before = line;
            stretch.begin = 0;
        } else if (address <= call->address && !stretch.begin) {
            stretch.begin = address;
        } else if (address > call->address && line != wrong_line && !stretch.end) {
            stretch.end = address;
            stretch.line_after = line;
        }
    }
    return stretch;
}

static bool calls(char *text, const char *function)
{
    text[strcspn(text, "!")] = '\0';
    const char *keyword = strcasestr(text, "call");
    bool is_old_comment = *text == '*' || (tolower((unsigned char)*text) == 'c' && keyword != text);
    const char *name = keyword && !is_old_comment ? strcasestr(keyword, function) : NULL;
    return name && strchr(" (&\r\n", name[strlen(function)]);
}

static line_vec find_candidates(const struct fortran_call *call, int after, int up_to)
{
    line_vec lines = {0};
    struct stat status;
    if (stat(call->file, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_mtim.tv_sec > call->built_ns / NS_PER_S)
        return lines;
    FILE *source = fopen(call->file, "re");
    char *text = NULL;
    size_t capacity = 0;
    for (int line = 1; source && line <= up_to && getline(&text, &capacity, source) > 0; line++)
        if (line > after && calls(text, call->mpi_function))
            VEC_PUSH(lines, line);
    free(text);
    if (source)
        fclose(source);
    return lines;
}

/* Where the call instruction that ends at `end` leads, relative to any fixed point; or 0. */
static uint64_t target_of(const uint8_t *code, uint64_t end)
{
    uint32_t word;
    if (end < 5)
        return 0;
    memcpy(&word, code + end - sizeof word, sizeof word);
#if defined(__x86_64__)
    return code[end - 5] == 0xe8 ? end + (uint64_t)(int32_t)word : 0;
#else
    return word >> 26 == 0x25 ? end + (uint64_t)((int32_t)(word << 6) >> 4) : 0;
#endif
}

/* How many calls in the stretch have this one's target, and how many of them come before it. */
static size_t count_like_calls(const struct fortran_call *call, struct stretch stretch,
                               size_t *before)
{
    Dwarf_Addr bias, offset = call->address;
    Elf_Scn *section = dwfl_module_address_section(call->module, &offset, &bias);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf || offset >= data->d_size || !stretch.begin || !stretch.end)
        return 0;
    uint64_t start = call->address - offset, target = target_of(data->d_buf, offset + 1);
    size_t count = 0;
    for (uint64_t end = stretch.begin - start + 1;
         target && end <= MIN(stretch.end - start, data->d_size); end++) {
        if (target_of(data->d_buf, end) == target) {
            *before += end <= offset;
            count++;
        }
    }
    return count;
}

static bool is_fortran(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

uint32_t fortran_correct_line(const struct fortran_call *call, int line)
{
    int declared = 0;
    if (!is_fortran(call->unit) || dwarf_decl_line(call->procedure, &declared) != 0 ||
        line != declared)
        return (uint32_t)line;
    struct stretch stretch = find_stretch(call, line);
    line_vec everywhere = find_candidates(call, line, stretch.last_line);
    line_vec near = find_candidates(call, stretch.line_before, stretch.line_after - 1);
    size_t before = 0;
    int found = 0;
    if (everywhere.count == 1)
        found = everywhere.items[0];
    else if (near.count && near.count == count_like_calls(call, stretch, &before))
        found = near.items[before];
    VEC_FREE(everywhere);
    VEC_FREE(near);
    return (uint32_t)found;
}
