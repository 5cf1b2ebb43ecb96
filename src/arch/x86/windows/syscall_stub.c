#include "arch/windows/syscall_stub.h"

#include <string.h>

#include "base/compiler.h"

#define STUB_START "\x4c\x8b\xd1\xb8" /* mov r10, rcx; mov eax, NUMBER */
#define ENDING(bytes) bytes, sizeof(bytes) - 1

enum {
    MOVE_TO_EAX = 0xb8,
};

/* Each stub loads the call's number, and some bytes later enters the kernel. Wine's are written by
 * output_syscalls in tools/winebuild/import.c. */
static const struct stub {
    uint8_t word_size;
    uint8_t length; /* from the load to the end */
    const char *ending;
    size_t ending_size;
} stubs[] = {
    {8, 7, ENDING("\x0f\x05")},                      /* before Windows 10 */
    {8, 17, ENDING("\x75\x03\x0f\x05")},             /* Windows 10 */
    {8, 20, ENDING("\x0f\x05\xc3\xcd\x2e")},         /* the same, by interrupt */
    {8, 28, ENDING("\xff\x14\x25\x00\x10\xfe\x7f")}, /* Wine */
    {4, 12, ENDING("\xff\xd2")},                     /* Windows 10 and Wine */
    {4, 12, ENDING("\x64\xff\x15\xc0\0\0\0")},       /* Windows 8 */
    {4, 18, ENDING("\x64\xff\x15\xc0\0\0\0")},       /* before Windows 8 */
    {4, 21, ENDING("\x64\xff\x15\xc0\0\0\0")},
};

/* 32-bit code has the same numbers, with flags in their upper half. */
static uint16_t number_at(const uint8_t *load)
{
    return (uint16_t)(load[1] | load[2] << 8);
}

int syscall_stub_number(const uint8_t *start)
{
    return memcmp(start, STUB_START, 4) == 0 ? number_at(start + 3) : -1;
}

int syscall_stub_number_before(const uint8_t *end, uint8_t word_size)
{
    for (const struct stub *stub = stubs; stub < stubs + COUNT_OF(stubs); stub++) {
        const uint8_t *load = end - stub->length;
        if (stub->word_size == word_size && *load == MOVE_TO_EAX &&
            memcmp(end - stub->ending_size, stub->ending, stub->ending_size) == 0)
            return number_at(load);
    }
    return -1;
}
