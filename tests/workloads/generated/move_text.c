/* Preloaded, it replaces the program's code with a copy on SIGUSR1, as for huge pages, and then
 * says "moved". MOVE_TEXT gives the way: remap     a finished copy is moved over it protect   new
 * memory is filled and then made executable, as by BOLT writable  new memory is executable before
 * it is filled, and stays writable memfd     a file is mapped over it, as by libhugetlbfs */
#include <link.h>
#include <sys/mman.h>

#include "../workload.h"

enum {
    PAGE = 4096,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
    CODE = PROT_READ | PROT_EXEC,
    DATA = PROT_READ | PROT_WRITE,
};

static void move(char *text, size_t size, const char *way)
{
    char *copy = mmap(NULL, size, DATA, ANONYMOUS, -1, 0);
    CHECK(copy != MAP_FAILED);
    memcpy(copy, text, size);
    if (strcmp(way, "remap") == 0) {
        CHECK(mprotect(copy, size, CODE) == 0);
        CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
    } else if (strcmp(way, "memfd") == 0) {
        int file = memfd_create("text", 0);
        CHECK(write(file, copy, size) == (ssize_t)size);
        CHECK(mmap(text, size, CODE, MAP_PRIVATE | MAP_FIXED, file, 0) == text);
    } else {
        bool stays_writable = strcmp(way, "writable") == 0;
        int access = stays_writable ? CODE | DATA : DATA;
        CHECK(mmap(text, size, access, ANONYMOUS | MAP_FIXED, -1, 0) == text);
        memcpy(text, copy, size);
        CHECK(stays_writable || mprotect(text, size, CODE) == 0);
    }
}

static int move_program(struct dl_phdr_info *program, size_t size, void *way)
{
    (void)size;
    for (int index = 0; index < program->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[index];
        uintptr_t start = program->dlpi_addr + segment->p_vaddr;
        size_t length = (start % PAGE + segment->p_memsz + PAGE - 1) / PAGE * PAGE;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            move((char *)(start - start % PAGE), length,
                 way); /* NOLINT(performance-no-int-to-ptr) */
    }
    return 1;
}

static void on_request(int number)
{
    (void)number;
    dl_iterate_phdr(move_program, getenv("MOVE_TEXT"));
    CHECK(write(STDOUT_FILENO, "moved\n", 6) == 6);
}

__attribute__((constructor)) static void start(void)
{
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_request}, NULL) == 0);
}
