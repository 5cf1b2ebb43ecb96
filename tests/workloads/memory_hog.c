/* A busy service that holds memory. Usage: memory_hog MEGABYTES [MORE].
 * For each line that it is sent, it takes MORE megabytes, one at a time, and says "grown". */
#include <poll.h>
#include <sys/mman.h>

#include "workload.h"

enum {
    MEGABYTE = 1 << 20,
};

static FRAME void take_megabyte(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    CHECK(mmap(NULL, MEGABYTE, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED);
}

static FRAME void serve(void)
{
    spin(5UL * MILLISECOND);
    /* Some time in libc and in the kernel, so that their symbols are needed. */
    for (int round = 0; round < 500; round++)
        getppid();
}

int main(int count, char **arguments)
{
    for (unsigned long left = workload_number(arguments[1]); left; left--)
        take_megabyte();
    workload_ready();
    for (;;) {
        serve();
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) < 1)
            continue;
        workload_wait();
        for (unsigned long left = count > 2 ? workload_number(arguments[2]) : 0; left; left--) {
            take_megabyte();
            for (int round = 0; round < 20; round++)
                serve();
        }
        workload_say("grown");
    }
}
