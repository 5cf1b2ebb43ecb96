/* Runs generated code for ever, so that stackout looks for its perf map.
 * Usage: fake_jit [FILE], where FILE is mapped as code first, like a jitdump file or a runtime. */
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

int main(int count, char **arguments)
{
    static const unsigned char loop[] = {0xeb, 0xfe};
    int access = PROT_READ | PROT_EXEC;
    if (count > 1)
        CHECK(mmap(NULL, 4096, access, MAP_PRIVATE, open(arguments[1], O_RDONLY), 0) != MAP_FAILED);
    void *code = mmap((void *)0x10000000, 4096, access | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, loop, sizeof(loop));
    workload_ready();
    ((void (*)(void))code)();
}
