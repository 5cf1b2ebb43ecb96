#include "capture/etw/wait_events.h"

#define KERNEL_CLASS(first) \
    { \
        first, 0xfe05, 0x11d0, \
        { \
            0x9d, 0xda, 0, 0xc0, 0x4f, 0xd7, 0xba, 0x7c \
        } \
    }
#define THREAD_CLASS KERNEL_CLASS(0x3d6fa8d1)
#define DISK_CLASS KERNEL_CLASS(0x3d6fa8d4)

enum {
    /* CSwitch, ReadyThread and DiskIo_TypeGroup2, in Microsoft's reference of the NT Kernel
     * Logger. */
    OPCODE_SWITCH = 36,
    OPCODE_READY = 50,
    OPCODE_READ_ISSUED = 12,
    OPCODE_WRITE_ISSUED = 13,
    BYTES_PER_CPU = 8 << 20, /* some 10,000 switches, each with a wakeup and two stacks */
};

void etw_wait_events_request(struct etw_kernel_request *request)
{
    static const CLASSIC_EVENT_ID walked[] = {
        {.EventGuid = THREAD_CLASS, .Type = OPCODE_SWITCH},
        {.EventGuid = THREAD_CLASS, .Type = OPCODE_READY},
        {.EventGuid = DISK_CLASS, .Type = OPCODE_READ_ISSUED},
        {.EventGuid = DISK_CLASS, .Type = OPCODE_WRITE_ISSUED},
    };
    request->flags = EVENT_TRACE_FLAG_CSWITCH | EVENT_TRACE_FLAG_DISPATCHER |
                     EVENT_TRACE_FLAG_DISK_IO | EVENT_TRACE_FLAG_DISK_IO_INIT |
                     EVENT_TRACE_FLAG_DISK_FILE_IO | EVENT_TRACE_FLAG_FILE_IO |
                     EVENT_TRACE_FLAG_FILE_IO_INIT;
    request->walked = walked;
    request->walked_count = COUNT_OF(walked);
    request->bytes_per_cpu = BYTES_PER_CPU;
}

void etw_wait_events_name_drives(struct etw_decoder *decoder)
{
    for (char drive[] = "A:"; drive[0] <= 'Z'; drive[0]++) {
        char name[MAX_PATH];
        if (!QueryDosDeviceA(drive, name, sizeof(name)))
            continue;
        AUTO_FREE char *device = heap_format("%s\\", name);
        AUTO_FREE char *root = heap_format("%s\\", drive);
        etw_decoder_add_volume(decoder, device, root);
    }
}
