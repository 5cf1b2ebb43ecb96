/* libraries FOLDER COUNT BUSY: loads FOLDER/0.so and so on, prints a line, and then works in the
 * first BUSY of them in turn. The same source makes the libraries. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void work(void);

void work(void)
{
    for (volatile int round = 0; round < 100000; round++)
        continue;
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    long loaded = strtol(arguments[2], NULL, 10), busy = strtol(arguments[3], NULL, 10);
    if (busy < 1 || busy > loaded)
        return 2;
    void (**functions)(void) = calloc((size_t)loaded, sizeof(*functions));
    for (long index = 0; index < loaded; index++) {
        char path[4096];
        snprintf(path, sizeof(path), "%s/%ld.so", arguments[1], index);
        void *library = dlopen(path, RTLD_NOW);
        functions[index] = library ? (void (*)(void))dlsym(library, "work") : NULL;
        if (!functions[index]) {
            fprintf(stderr, "%s\n", dlerror());
            exit(1);
        }
    }
    puts("ready");
    fflush(stdout);
    for (;;) {
        for (long index = 0; index < busy && functions[index]; index++)
            functions[index]();
    }
}
