#include "slurm/program.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

enum { MAX_SEGMENTS = 64, MAX_TAGS = 512 };

struct image {
    int fd;
    ElfW(Phdr) segments[MAX_SEGMENTS];
    size_t count;
};

static int open_program(const char *name, const char *search_path)
{
    char path[PATH_MAX];
    for (const char *at = search_path; !strchr(name, '/') && *at;
         at += strcspn(at, ":"), at += *at == ':')
        if (text_format(path, sizeof path, "%.*s/%s", (int)strcspn(at, ":"), at, name) &&
            access(path, X_OK) == 0)
            return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static bool holds_text(const struct image *image, uint64_t address, const char *patterns)
{
    char text[128] = "";
    for (const ElfW(Phdr) *segment = image->segments; segment < image->segments + image->count;
         segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return pread(image->fd, text, sizeof text - 1,
                         (off_t)(address - segment->p_vaddr + segment->p_offset)) > 0 &&
                   text_matches_any(text_basename(text), patterns);
    return false;
}

static bool needs_sanitizer(const struct image *image, const ElfW(Phdr) *dynamic)
{
    ElfW(Dyn) tags[MAX_TAGS];
    size_t count = MIN(dynamic->p_filesz / sizeof *tags, MAX_TAGS);
    uint64_t strings = 0;
    if (!file_read_at(image->fd, tags, count * sizeof *tags, dynamic->p_offset))
        return false;
    for (size_t i = 0; i < count; i++)
        strings = tags[i].d_tag == DT_STRTAB ? tags[i].d_un.d_ptr : strings;
    for (size_t i = 0; i < count && tags[i].d_tag != DT_NULL; i++)
        if (tags[i].d_tag == DT_NEEDED &&
            holds_text(image, strings + tags[i].d_un.d_val,
                       "lib[altm]san.so* libhwasan.so* libclang_rt.*san*"))
            return true;
    return false;
}

static enum program_fitness fitness_of_file(struct image *image)
{
    ElfW(Ehdr) header;
    if (!file_read_at(image->fd, &header, sizeof header, 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return PROGRAM_FITS;
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine)
        return PROGRAM_IS_FOREIGN;
    image->count = MIN(header.e_phnum, MAX_SEGMENTS);
    if (!file_read_at(image->fd, image->segments, image->count * sizeof *image->segments,
                      header.e_phoff))
        return PROGRAM_IS_FOREIGN;
    for (const ElfW(Phdr) *segment = image->segments; segment < image->segments + image->count;
         segment++) {
        if (segment->p_type == PT_INTERP && !holds_text(image, segment->p_vaddr, "ld-linux*"))
            return PROGRAM_IS_FOREIGN;
        if (segment->p_type == PT_DYNAMIC && needs_sanitizer(image, segment))
            return PROGRAM_IS_SANITIZED;
    }
    return PROGRAM_FITS;
}

enum program_fitness program_fitness_of(const char *name, const char *search_path)
{
    struct image image = {.fd = open_program(name, search_path)};
    if (image.fd < 0)
        return PROGRAM_FITS;
    enum program_fitness fitness = fitness_of_file(&image);
    close(image.fd);
    return fitness;
}
