/* Runs one piece of generated code under two names in turn, each from its own caller.
 * Usage: jit map|dump|none|truncated|replaced, of which the last two write each map anew. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    ROUNDS = 1 << 20,
    TURN = 300 * 1000 * 1000,
};

/* push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
static void (*job)(long rounds);

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static __attribute__((noinline)) void run_even(void)
{
    job(ROUNDS);
}

static __attribute__((noinline)) void run_odd(void)
{
    job(ROUNDS + 1);
}

static void write_anew(const char *path, char form, const char *name)
{
    char draft[80];
    snprintf(draft, sizeof(draft), form == 'r' ? "%s.new" : "%s", path);
    FILE *file = fopen(draft, "w");
    if (!file)
        _exit(1);
    fprintf(file, "%lx %zx %s\n", (uintptr_t)job, sizeof(loop), name);
    fclose(file);
    rename(draft, path);
}

static void announce(FILE *file, const char *path, char form, const char *name)
{
    if (form == 't' || form == 'r')
        write_anew(path, form, name);
    if (form == 'm')
        fprintf(file, "%lx %zx %s\n", (uintptr_t)job, sizeof(loop), name);
    if (form == 'd') {
        uint64_t size = 56 + strlen(name) + 1 + sizeof(loop);
        uint64_t record[] = {size << 32, now(), 0, 0, (uintptr_t)job, sizeof(loop), 0};
        fwrite(record, sizeof(record), 1, file);
        fwrite(name, strlen(name) + 1, 1, file);
        fwrite(loop, sizeof(loop), 1, file);
    }
    fflush(file);
}

int main(int count, char **arguments)
{
    char form = arguments[count - 1][0];
    char path[64];
    snprintf(path, sizeof(path), strchr("mtr", form) ? "/tmp/perf-%d.map" : "jit-%d.dump",
             getpid());
    FILE *file = fopen(path, "w+");
    void *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!file || code == MAP_FAILED)
        return 1;
    job = memcpy(code, loop, sizeof(loop));
    if (form == 'd') {
        fwrite((uint32_t[10]){0x4a695444, 1, 40, 62}, 40, 1, file);
        if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
            return 1;
    }
    printf("ready %lx\n", (uintptr_t)code);
    fflush(stdout);
    for (unsigned turn = 0;; turn++) {
        announce(file, path, form, turn % 2 ? "odd job" : "even job");
        for (uint64_t end = now() + TURN; now() < end;)
            (turn % 2 ? run_odd : run_even)();
    }
}
