/* Serves requests for ever, and counts them in the file that it is given. Each makes some hundreds
 * of short calls, 64 of them to `hash`. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    KEYS = 64,
};

static __attribute__((noinline)) unsigned hash(const char *text)
{
    unsigned sum = 5381;
    while (*text)
        sum = sum * 33 + (unsigned)*text++;
    return sum;
}

static int compare(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

static __attribute__((noinline)) int request(unsigned number)
{
    int buckets[KEYS];
    char key[32];
    for (unsigned index = 0; index < KEYS; index++) {
        snprintf(key, sizeof(key), "k%u", number + index);
        buckets[index] = (int)(hash(key) % 1000);
    }
    qsort(buckets, KEYS, sizeof(*buckets), compare);
    return buckets[0];
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    volatile uint64_t *served = mmap(NULL, sizeof(*served), PROT_READ | PROT_WRITE, MAP_SHARED,
                                     open(arguments[1], O_RDWR), 0);
    if (served == MAP_FAILED)
        return 1;
    puts("ready");
    fflush(stdout);
    for (;; ++*served)
        request((unsigned)*served % 100000);
}
