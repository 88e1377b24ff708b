/* Has no MPI of its own: it runs main from a library that it opens with RTLD_LOCAL. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    int (*run)(int, char **) = plugin ? (int (*)(int, char **))dlsym(plugin, "main") : NULL;
    if (!run) {
        puts(dlerror());
        return 1;
    }
    return run(argc - 1, argv + 1);
}
