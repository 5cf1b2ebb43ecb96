#include "capture/suspend/call_site.h"

#include <string.h>

#include "base/map.h"

#define STUB_START "\x4c\x8b\xd1\xb8" /* mov r10, rcx; mov eax, NUMBER */
#define ENDING(bytes) bytes, sizeof(bytes) - 1

enum {
    MOVE_TO_EAX = 0xb8,
    MAX_STUB = 28,
};

/* Each stub loads the call's number, and some bytes later enters the kernel. */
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

static int number_of(const char *name)
{
    const uint8_t *code = api_find(L"ntdll.dll", name);
    return code && memcmp(code, STUB_START, 4) == 0 ? number_at(code + 3) : -1;
}

struct call_site_waits call_site_find_waits(void)
{
    static const char *const names[] = {
        "NtDelayExecution",          "NtRemoveIoCompletion",
        "NtRemoveIoCompletionEx",    "NtSignalAndWaitForSingleObject",
        "NtWaitForAlertByThreadId",  "NtWaitForKeyedEvent",
        "NtWaitForMultipleObjects",  "NtWaitForMultipleObjects32",
        "NtWaitForSingleObject",     "NtWaitForWorkViaWorkerFactory",
        "NtAlpcSendWaitReceivePort", "NtReplyWaitReceivePort",
        "NtRequestWaitReplyPort",
    };
    struct call_site_waits waits = {.alert = number_of("NtWaitForAlertByThreadId")};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        int number = number_of(names[index]);
        if (number >= 0)
            waits.numbers[waits.count++] = (uint16_t)number;
    }
    return waits;
}

static enum call_site classify(const struct call_site_waits *waits, uint8_t word_size,
                               const uint8_t *end)
{
    for (const struct stub *stub = stubs; stub < stubs + COUNT_OF(stubs); stub++) {
        const uint8_t *load = end - stub->length;
        if (stub->word_size != word_size || *load != MOVE_TO_EAX ||
            memcmp(end - stub->ending_size, stub->ending, stub->ending_size) != 0)
            continue;
        for (size_t index = 0; index < waits->count; index++)
            if (waits->numbers[index] == number_at(load))
                return CALL_SITE_WAIT;
        return CALL_SITE_OTHER;
    }
    return CALL_SITE_NONE;
}

static size_t slot_of(const struct call_site_cache *cache, uint64_t address)
{
    return map_mix(address) % COUNT_OF(cache->entries);
}

enum call_site call_site_recall(const struct call_site_cache *cache, uint64_t address)
{
    size_t slot = slot_of(cache, address);
    return cache->entries[slot].address == address ? cache->entries[slot].site : CALL_SITE_UNKNOWN;
}

enum call_site call_site_classify(struct call_site_cache *cache,
                                  const struct call_site_waits *waits, const struct remote *remote,
                                  uint64_t address)
{
    enum call_site site = call_site_recall(cache, address);
    if (site != CALL_SITE_UNKNOWN)
        return site;
    uint8_t code[MAX_STUB];
    if (!remote_read(remote, address - sizeof(code), code, sizeof(code)))
        return CALL_SITE_NONE;
    size_t slot = slot_of(cache, address);
    cache->entries[slot].address = address;
    return cache->entries[slot].site = classify(waits, remote->word_size, code + sizeof(code));
}
