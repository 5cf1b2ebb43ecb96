#include "process/etw/claim.h"

#include <string.h>

#include "os/windows/security.h"

enum {
    FIRST_CLR_SLOT = 7,
};

/* Before Windows 8 the kernel has only the first. Later there is room for six more. */
static const wchar_t *const names[] = {
    KERNEL_LOGGER_NAMEW, L"stackout-1",     L"stackout-2",     L"stackout-3",     L"stackout-4",
    L"stackout-5",       L"stackout-6",     L"stackout-clr-1", L"stackout-clr-2", L"stackout-clr-3",
    L"stackout-clr-4",   L"stackout-clr-5", L"stackout-clr-6",
};

/* SystemTraceControlGuid in evntrace.h. */
static const GUID kernel_logger_guid = {
    0x9e814aad, 0x3204, 0x11d2, {0x9a, 0x82, 0x00, 0x60, 0x08, 0xa8, 0x69, 0x39}};

union session_guid {
    GUID guid;
    struct {
        char mark[7];
        uint8_t slot;
        struct etw_interval_change change;
    };
};

GUID etw_claim_guid(const struct etw_claim *claim, struct etw_interval_change change)
{
    union session_guid ours = {{0}};
    memcpy(ours.mark, "stkout", sizeof(ours.mark));
    ours.slot = (uint8_t)claim->slot;
    ours.change = change;
    return claim->slot ? ours.guid : kernel_logger_guid;
}

static bool has_our_guid(const struct etw_claim *claim, const struct etw_properties *properties)
{
    union session_guid found = {properties->base.Wnode.Guid};
    GUID expected = etw_claim_guid(claim, found.change);
    return claim->slot && IsEqualGUID(&found.guid, &expected);
}

static bool is_ours(const struct etw_claim *claim, const struct etw_properties *properties)
{
    const EVENT_TRACE_PROPERTIES *base = &properties->base;
    return has_our_guid(claim, properties) ||
           (base->BufferSize == ETW_BUFFER_KILOBYTES && !properties->file[0] &&
            (base->EnableFlags & ETW_KERNEL_FLAGS) == ETW_KERNEL_FLAGS);
}

ULONG etw_claim_query(const struct etw_calls *calls, const struct etw_claim *claim,
                      struct etw_properties *properties)
{
    ULONG status = etw_session_control(calls, claim->name, EVENT_TRACE_CONTROL_QUERY, properties);
    return status || is_ours(claim, properties) ? status : ERROR_WMI_INSTANCE_NOT_FOUND;
}

/* False if a session is known to keep the name. */
static bool stop_orphan(const struct etw_calls *calls, const struct etw_claim *claim,
                        struct log *log)
{
    struct etw_properties properties;
    if (etw_session_control(calls, claim->name, EVENT_TRACE_CONTROL_QUERY, &properties))
        return true;
    if (!is_ours(claim, &properties))
        return false;
    if (has_our_guid(claim, &properties))
        etw_interval_restore(calls, (union session_guid){properties.base.Wnode.Guid}.change);
    if (etw_session_control(calls, claim->name, EVENT_TRACE_CONTROL_STOP, &properties))
        return false;
    log_warning(log, "stopped the trace session \"%ls\", which a killed stackout had left",
                claim->name);
    return true;
}

/* NULL if it exists. `status` is then ERROR_ALREADY_EXISTS, or a denial for another account's. */
static HANDLE create_lock(unsigned slot, SECURITY_ATTRIBUTES *attributes, DWORD *status)
{
    AUTO_FREE char *name = heap_format("Global\\stackout-etw-%u", slot);
    SetLastError(ERROR_SUCCESS);
    HANDLE lock = CreateEventA(attributes, TRUE, FALSE, name);
    *status = GetLastError();
    if (!lock || *status != ERROR_ALREADY_EXISTS)
        return lock;
    CloseHandle(lock);
    return NULL;
}

static char *owner_event_name(unsigned slot)
{
    return heap_format("Local\\stackout-etw-%u-%lu", slot, GetCurrentProcessId());
}

/* Skips the kernel's other slots after slot 0, where only that one exists. */
static unsigned next_slot(unsigned slot)
{
    return slot ? slot + 1 : FIRST_CLR_SLOT;
}

struct error *etw_claim_take(const struct etw_calls *calls, struct log *log,
                             enum etw_session_kind kind, struct etw_claim *claim)
{
    CLEANUP(security_attributes_deinit) SECURITY_ATTRIBUTES attributes;
    TRY(security_attributes_init_private(&attributes));
    bool is_modern = etw_calls_are_modern(calls);
    DWORD status = ERROR_SUCCESS;
    *claim = (struct etw_claim){0};
    for (unsigned slot = is_modern; slot < COUNT_OF(names); slot = next_slot(slot)) {
        if ((slot >= FIRST_CLR_SLOT) != (kind == ETW_SESSION_CLR))
            continue;
        struct etw_claim next = etw_claim_of_slot(slot);
        next.lock = create_lock(slot, &attributes, &status);
        /* Where there is one name, the attempt to start tells why it is not free. */
        if (next.lock && (stop_orphan(calls, &next, log) || !slot)) {
            AUTO_FREE char *mark = owner_event_name(slot);
            next.mark = CreateEventA(&attributes, TRUE, FALSE, mark);
            *claim = next;
            return NULL;
        }
        etw_claim_release(&next);
    }
    if (status && status != ERROR_ALREADY_EXISTS)
        return api_error(status, "reserving a trace session");
    return error_add(error_new(is_modern || kind == ETW_SESSION_CLR
                                   ? "stackout is already using six trace sessions of that kind"
                                   : "another stackout is using the one kernel trace session"),
                     "wait for a recording to end");
}

void etw_claim_stop_orphans(const struct etw_calls *calls, struct log *log)
{
    if (calls->is_wine)
        return;
    /* Putting the interval back needs it. */
    calls->enable_privilege(SE_SYSTEM_PROFILE_NAME);
    CLEANUP(security_attributes_deinit) SECURITY_ATTRIBUTES attributes;
    struct error *error = security_attributes_init_private(&attributes);
    for (unsigned slot = etw_calls_are_modern(calls); !error && slot < COUNT_OF(names);
         slot = next_slot(slot)) {
        struct etw_claim claim = etw_claim_of_slot(slot);
        claim.lock = create_lock(slot, &attributes, &(DWORD){0});
        if (claim.lock)
            stop_orphan(calls, &claim, log);
        etw_claim_release(&claim);
    }
    error_free(error);
}

void etw_claim_stop_own(const struct etw_calls *calls)
{
    for (unsigned slot = 0; slot < COUNT_OF(names); slot++) {
        AUTO_FREE char *name = owner_event_name(slot);
        AUTO_HANDLE HANDLE mark = OpenEventA(SYNCHRONIZE, FALSE, name);
        struct etw_claim claim = etw_claim_of_slot(slot);
        if (mark)
            stop_orphan(calls, &claim, &(struct log){log_ignore});
    }
}

struct etw_claim etw_claim_of_slot(unsigned slot)
{
    return (struct etw_claim){.slot = slot, .name = names[slot % COUNT_OF(names)]};
}

void etw_claim_release(struct etw_claim *claim)
{
    api_close_pointer(&claim->mark);
    api_close_pointer(&claim->lock);
    claim->mark = claim->lock = NULL;
}
