#include "capture/suspend/syscall_site.h"

#include "arch/windows/syscall_stub.h"
#include "base/map.h"

static int number_of(const char *name)
{
    const uint8_t *code = api_find(L"ntdll.dll", name);
    return code ? syscall_stub_number(code) : -1;
}

struct syscall_site_waits syscall_site_find_waits(void)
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
    struct syscall_site_waits waits = {.alert = number_of("NtWaitForAlertByThreadId")};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        int number = number_of(names[index]);
        if (number >= 0)
            waits.numbers[waits.count++] = (uint16_t)number;
    }
    return waits;
}

static enum syscall_site classify(const struct syscall_site_waits *waits, uint8_t word_size,
                                  const uint8_t *end)
{
    int number = syscall_stub_number_before(end, word_size);
    for (size_t index = 0; index < waits->count; index++) {
        if (waits->numbers[index] == number)
            return SYSCALL_SITE_WAIT;
    }
    return number < 0 ? SYSCALL_SITE_NONE : SYSCALL_SITE_OTHER;
}

static size_t slot_of(const struct syscall_site_cache *cache, uint64_t address)
{
    return map_mix(address) % COUNT_OF(cache->entries);
}

enum syscall_site syscall_site_find_cached(const struct syscall_site_cache *cache, uint64_t address)
{
    size_t slot = slot_of(cache, address);
    return cache->entries[slot].address == address ? cache->entries[slot].site
                                                   : SYSCALL_SITE_UNKNOWN;
}

enum syscall_site syscall_site_classify(struct syscall_site_cache *cache,
                                        const struct syscall_site_waits *waits,
                                        const struct remote *remote, uint64_t address)
{
    enum syscall_site site = syscall_site_find_cached(cache, address);
    if (site != SYSCALL_SITE_UNKNOWN)
        return site;
    uint8_t code[SYSCALL_STUB_MAX_SIZE];
    if (!remote_read(remote, address - sizeof(code), code, sizeof(code)))
        return SYSCALL_SITE_NONE;
    size_t slot = slot_of(cache, address);
    cache->entries[slot].address = address;
    return cache->entries[slot].site = classify(waits, remote->word_size, code + sizeof(code));
}
