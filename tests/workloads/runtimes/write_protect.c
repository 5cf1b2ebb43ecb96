/* A JIT that keeps its code writable, and not executable, whenever that is not running. Its map
 * lists one function that lasts, and so many others that reading them takes several sweeps. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SIZE = 4 << 20,
    SPACING = 64,
};

/* push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

int main(void)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    char *code = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || code == MAP_FAILED)
        return 1;
    void (*lasting)(long rounds) = memcpy(code, loop, sizeof(loop));
    for (size_t offset = 0; offset < SIZE; offset += SPACING)
        fprintf(map, "%lx 10 %s\n", (uintptr_t)code + offset, offset ? "other" : "lasting");
    fflush(map);
    puts("ready");
    fflush(stdout);
    for (;;) {
        mprotect(code, SIZE, PROT_READ | PROT_EXEC);
        lasting(3000000);
        mprotect(code, SIZE, PROT_READ | PROT_WRITE);
        usleep(10000);
    }
}
