#include "runtime/extension.h"

#include "base/file.h"
#include "base/text.h"

#include <dlfcn.h>
#include <string.h>

static char own_path[PATH_MAX];

/* At load, because LD_PRELOAD may hold a relative path and the application may change directory. */
__attribute__((constructor)) static void find_own_path(void)
{
    Dl_info info;
    if (!*own_path && dladdr(own_path, &info) && info.dli_fname)
        file_make_absolute(own_path, info.dli_fname);
}

void *extension_load(const char *name, const char *symbol, struct failure *failure)
{
    char library[PATH_MAX], path[PATH_MAX];
    find_own_path(); /* another library's constructor may call MPI before ours has run */
    if (!realpath(own_path, library))
        text_format(library, sizeof library, "%s", own_path);
    text_format(path, sizeof path, "%.*ssysprof-mpi/%s.so", (int)(text_basename(library) - library),
                library, name);

    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *address = handle ? dlsym(handle, symbol) : NULL;
    if (!address)
        fail(failure, "%s", dlerror());
    return address;
}
