/* Has no MPI of its own: it runs main from a library that it opens with RTLD_LOCAL. HOST_OPENS
 * picks another way, and HOST_TRIES names a library that it first opens and closes. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *open_plugin(const char *path)
{
    const char *way = getenv("HOST_OPENS");
    if (way && strcmp(way, "deepbind") == 0)
        return dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
    if (way && strcmp(way, "lazily") == 0)
        return dlopen(path, RTLD_LAZY | RTLD_DEEPBIND);
    if (way && strcmp(way, "apart") == 0)
        return dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

int main(int argc, char **argv)
{
    if (getenv("HOST_TRIES"))
        dlclose(dlopen(getenv("HOST_TRIES"), RTLD_NOW));
    void *plugin = open_plugin(argv[1]);
    if (plugin && argc == 2) /* its constructor has done the work */
        return 0;
    int (*run)(int, char **) = plugin ? (int (*)(int, char **))dlsym(plugin, "main") : NULL;
    if (!run) {
        puts(dlerror());
        return 1;
    }
    return run(argc - 1, argv + 1);
}
