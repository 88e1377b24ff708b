#include "mpi-wrappers/front/lookup.h"

#include "base/bytes.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* From the linker. dladdr would search the symbols too, which takes milliseconds in all. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static bool is_ours(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)__etext;
}

void *lookup_in(void *library, const char *name)
{
    void *address = dlsym(library, name);
    if (!address)
        dlerror(); /* or the application would find our error there */
    return address && !is_ours(address) ? address : NULL;
}

static void *reopen(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        dlerror();
    return library;
}

void *lookup_library(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) && info.dli_fname ? reopen(info.dli_fname) : NULL;
}

static int list_library(struct dl_phdr_info *info, size_t size, void *names)
{
    (void)size;
    if (*info->dlpi_name)
        bytes_put(names, info->dlpi_name, strlen(info->dlpi_name) + 1);
    return 0;
}

static void *search_all_libraries(const char *name)
{
    /* Listed first, because dlopen inside the loader's walk could deadlock. */
    byte_vec names = {0};
    dl_iterate_phdr(list_library, &names);
    void *address = NULL;
    for (size_t at = 0; at < names.count && !address; at += strlen((char *)names.items + at) + 1) {
        void *library = reopen((char *)names.items + at);
        if (!library)
            continue;
        address = lookup_in(library, name);
        if (address)
            lookup_library(address); /* we keep the address, so keep its library */
        dlclose(library);
    }
    VEC_FREE(names);
    return address;
}

void *lookup_next(const char *name)
{
    void *address = lookup_in(RTLD_NEXT, name);
    if (!address)
        return search_all_libraries(name);
    lookup_library(address);
    return address;
}

const char *lookup_hider(const char *name)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *address = lookup_in(RTLD_DEFAULT, name);
    /* An executable that takes the function's address has an undefined symbol with a value. */
    if (!address || !dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_shndx == SHN_UNDEF)
        return NULL;
    return info.dli_fname;
}
