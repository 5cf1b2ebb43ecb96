#include "format/etl/etw_provider.h"

#include <string.h>

/* The kernel's GUIDs are in phnt's ntwmi.h, the two that merging adds in microsoft/perfview's
 * SymbolTraceEventParser.cs and KernelTraceEventParser.cs, and .NET's in ClrEtwAll.man. */
static const struct {
    uint32_t first;
    uint16_t second;
    uint16_t third;
    uint8_t rest[8];
} guids[ETW_PROVIDER_COUNT] = {
    [ETW_PERF_INFO] = {0xce1dbfb4, 0x137e, 0x4da6, "\x87\xb0\x3f\x59\xaa\x10\x2c\xbc"},
    [ETW_STACK_WALK] = {0xdef2fe46, 0x7bd6, 0x4b80, "\xbd\x94\xf5\x7f\xe2\x0d\x0c\xe3"},
    [ETW_THREAD] = {0x3d6fa8d1, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"},
    [ETW_PROCESS] = {0x3d6fa8d0, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"},
    [ETW_IMAGE] = {0x2cb15d1d, 0x5fc1, 0x11d2, "\xab\xe1\x00\xa0\xc9\x11\xf5\x18"},
    [ETW_EVENT_TRACE] = {0x68fdd900, 0x4a3e, 0x11d1, "\x84\xf4\x00\x00\xf8\x04\x64\xe3"},
    [ETW_SYSTEM_CONFIG] = {0x01853a65, 0x418f, 0x4f36, "\xae\xfc\xdc\x0f\x1d\x2f\xd2\x35"},
    [ETW_IMAGE_ID] = {0xb3e675d7, 0x2554, 0x4f18, "\x83\x0b\x27\x62\x73\x25\x60\xde"},
    [ETW_MERGE_CONFIG] = {0x9b79ee91, 0xb5fd, 0x41c0, "\xa2\x43\x42\x48\xe2\x66\xe9\xd0"},
    [ETW_CLR] = {0xe13c0d23, 0xccbc, 0x4e12, "\x93\x1b\xd9\xcc\x2e\xee\x27\xe4"},
    [ETW_CLR_RUNDOWN] = {0xa669021c, 0xc450, 0x4609, "\xa0\x35\x5a\xf5\x9a\xf4\xdf\x18"},
    [ETW_DISK_IO] = {0x3d6fa8d4, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"},
    [ETW_FILE_IO] = {0x90cbdc39, 0x4a3e, 0x11d1, "\x84\xf4\x00\x00\xf8\x04\x64\xe3"},
};

enum etw_provider etw_provider_of(const struct etw_record *record)
{
    for (enum etw_provider provider = ETW_OTHER; provider < ETW_PROVIDER_COUNT; provider++) {
        if (memcmp(&guids[provider], record->provider.bytes, sizeof(struct etw_guid)) == 0)
            return provider;
    }
    return ETW_OTHER;
}

struct etw_guid etw_provider_guid(enum etw_provider provider)
{
    struct etw_guid guid;
    memcpy(guid.bytes, &guids[provider], sizeof(guid));
    return guid;
}
