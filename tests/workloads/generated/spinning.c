/* Runs code that it wrote itself, which has no unwind table and keeps no frame pointer. The
 * frame of that code is full of stale return addresses, as bait for an unwinder that scans.
 * Usage: generated [framed], where the caller's frame pointer is still in its register. */
#include <alloca.h>
#include <sys/mman.h>

#include "../workload.h"

#ifdef __x86_64__
#define WIDE 0x48,
#else
#define WIDE
#endif

static const unsigned char code[] = {
    WIDE 0x83, 0xec, 0x78,             /* sub $0x78, sp */
    0xb9,      0x00, 0x00, 0x10, 0x00, /* mov $0x100000, ecx */
    0xff,      0xc9,                   /* dec ecx */
    0x75,      0xfc,                   /* jnz to the dec */
    WIDE 0x83, 0xc4, 0x78,             /* add $0x78, sp */
    0xc3,                              /* ret */
};

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void bait(int depth)
{
    if (depth)
        bait(depth - 1);
}

static FRAME void enter(void (*generated)(void))
{
    for (;;) {
        bait(16);
        generated();
    }
}

static FRAME void enter_framed(void (*generated)(void), size_t size)
{
    ESCAPE(alloca(size));
    for (;;) {
        bait(16);
        generated();
    }
}

int main(int count, char **arguments)
{
    void *page = mmap(NULL, sizeof code, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    CHECK(mprotect(page, sizeof code, PROT_READ | PROT_EXEC) == 0);
    workload_ready();
    if (workload_mode(arguments, "framed"))
        enter_framed((void (*)(void))page, count);
    enter((void (*)(void))page);
}
