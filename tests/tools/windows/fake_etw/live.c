#include "live.h"

#include <psapi.h>
#include <tlhelp32.h>

#include "base/buffer.h"
#include "os/os.h"
#include "process/etw/consumer.h"

#define SEARCH_INTERVAL (40 * MILLISECOND)

enum {
    OPCODE_END = 2,
    OPCODE_IMAGE_LOAD = 10,
    OPCODE_STACK = 32,
    MAX_FRAMES = 192,
    STACK_BYTES = 64 << 10,
    PAGE_BYTES = 4096,
};

struct live_thread {
    uint32_t pid; /* these two are the payload of a thread's event */
    uint32_t tid;
    HANDLE process;
    HANDLE thread; /* NULL once it has ended */
    uint64_t sampled_time;
};

struct stack_payload {
    uint64_t ticks;
    uint32_t pid;
    uint32_t tid;
    uint64_t frames[MAX_FRAMES];
};

static void announce_images(const struct fake_live *live, uint32_t pid)
{
    HMODULE modules[64];
    DWORD size = 0;
    EnumProcessModules(GetCurrentProcess(), modules, sizeof(modules), &size);
    for (size_t index = 0; index < MIN(size, sizeof(modules)) / sizeof(HMODULE); index++) {
        MODULEINFO module;
        GetModuleInformation(GetCurrentProcess(), modules[index], &module, sizeof(module));
        struct {
            uint64_t base;
            uint64_t size;
            uint32_t pid;
            uint8_t unused[36];
            wchar_t path[MAX_PATH];
        } load = {(uint64_t)module.lpBaseOfDll, module.SizeOfImage, .pid = pid};
        GetModuleFileNameW(modules[index], load.path, MAX_PATH);
        fake_emit(live->listener, ETW_IMAGE, OPCODE_IMAGE_LOAD, etw_live_ticks(), &load,
                  sizeof(load));
    }
}

static void find_children(struct fake_live *live)
{
    AUTO_HANDLE HANDLE all = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32W entry = {.dwSize = sizeof(entry)};
    for (BOOL more = Process32FirstW(all, &entry); more; more = Process32NextW(all, &entry)) {
        if (entry.th32ParentProcessID != GetCurrentProcessId() ||
            map_get(&live->children, entry.th32ProcessID, 0))
            continue;
        map_put(&live->children, entry.th32ProcessID, 0, true);
        announce_images(live, entry.th32ProcessID);
    }
}

static uint64_t used_time(HANDLE thread)
{
    ULARGE_INTEGER times[4] = {0};
    GetThreadTimes(thread, (FILETIME *)&times[0], (FILETIME *)&times[1], (FILETIME *)&times[2],
                   (FILETIME *)&times[3]);
    return times[2].QuadPart + times[3].QuadPart;
}

static void find_threads(struct fake_live *live)
{
    AUTO_HANDLE HANDLE all = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 entry = {.dwSize = sizeof(entry)};
    for (BOOL more = Thread32First(all, &entry); more; more = Thread32Next(all, &entry)) {
        DWORD pid = entry.th32OwnerProcessID;
        DWORD tid = entry.th32ThreadID;
        if ((pid != GetCurrentProcessId() && !map_get(&live->children, pid, 0)) ||
            tid == GetCurrentThreadId() || map_get(&live->threads, tid, 0))
            continue;
        struct live_thread *sampled = heap_allocate(1, sizeof(*sampled));
        *sampled = (struct live_thread){pid, tid, OpenProcess(PROCESS_VM_READ, FALSE, pid),
                                        .thread = OpenThread(THREAD_ALL_ACCESS, FALSE, tid)};
        sampled->sampled_time = used_time(sampled->thread);
        map_put_pointer(&live->threads, tid, 0, sampled);
    }
}

static size_t copy_stack(const struct live_thread *sampled, CONTEXT *context, uint8_t *copy)
{
    size_t size = 0;
    if (SuspendThread(sampled->thread) == (DWORD)-1)
        return 0;
    for (BOOL is_read = GetThreadContext(sampled->thread, context); is_read;) {
        size_t step = PAGE_BYTES - (context->Rsp + size) % PAGE_BYTES;
        is_read = size + step <= STACK_BYTES &&
                  ReadProcessMemory(sampled->process, (void *)(context->Rsp + size), copy + size,
                                    step, NULL);
        size += is_read ? step : 0;
    }
    ResumeThread(sampled->thread);
    return size;
}

static size_t walk(const struct live_thread *sampled, uint64_t *frames)
{
    AUTO_FREE uint8_t *copy = heap_allocate(2, STACK_BYTES);
    CONTEXT context = {.ContextFlags = CONTEXT_FULL};
    size_t size = copy_stack(sampled, &context, copy);
    uint64_t original = context.Rsp;
    context.Rsp = (uint64_t)copy;
    size_t count = 0;
    while (context.Rip && context.Rsp - (uint64_t)copy < size && count < MAX_FRAMES) {
        frames[count++] = context.Rip;
        if (context.Rbp - original < size)
            context.Rbp += (uint64_t)copy - original;
        DWORD64 base;
        DWORD64 frame;
        void *data;
        RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context.Rip, &base, NULL);
        if (function) {
            RtlVirtualUnwind(0, base, context.Rip, function, &context, &data, &frame, NULL);
        } else if (count == 1) {
            context.Rip = *(uint64_t *)context.Rsp;
            context.Rsp += sizeof(uint64_t);
        } else {
            break;
        }
    }
    return count;
}

static void sample(const struct fake_live *live, struct live_thread *sampled, uint64_t interval)
{
    uint64_t due = (used_time(sampled->thread) - sampled->sampled_time) / interval;
    struct stack_payload stack = {.pid = sampled->pid, .tid = sampled->tid};
    size_t count = due ? walk(sampled, stack.frames) : 0;
    if (!count)
        return;
    sampled->sampled_time += due * interval;
    /* The setting stands for a walk that skips a caller. */
    if (count > 2 && fake_get("skips_frame"))
        memmove(stack.frames + 2, stack.frames + 3, (--count - 2) * sizeof(uint64_t));
    struct {
        uint64_t address;
        uint32_t tid;
        uint32_t count;
    } tick = {stack.frames[0], sampled->tid, 1};
    for (; due; due--) {
        stack.ticks = etw_live_ticks();
        fake_emit(live->listener, ETW_PERF_INFO, FAKE_OPCODE_SAMPLE, stack.ticks, &tick,
                  sizeof(tick));
        fake_emit(live->listener, ETW_STACK_WALK, OPCODE_STACK, stack.ticks, &stack,
                  offsetof(struct stack_payload, frames) + count * sizeof(uint64_t));
    }
}

void fake_live_sample(struct fake_live *live)
{
    if (os_monotonic_time() >= live->next_search) {
        if (fake_get("samples_children"))
            find_children(live);
        find_threads(live);
        live->next_search = os_monotonic_time() + SEARCH_INTERVAL;
    }
    /* The setting stands for a timer that does not keep the rate that it announces. */
    uint64_t interval = fake_get("true_interval") ?: fake_get("interval");
    map_each (entry, &live->threads) {
        struct live_thread *sampled = entry->pointer;
        if (!sampled->thread || !interval)
            continue;
        if (WaitForSingleObject(sampled->thread, 0) == WAIT_TIMEOUT) {
            sample(live, sampled, interval);
            continue;
        }
        fake_emit(live->listener, ETW_THREAD, OPCODE_END, etw_live_ticks(), sampled,
                  offsetof(struct live_thread, process));
        CloseHandle(sampled->thread);
        sampled->thread = NULL;
    }
}

void fake_live_deinit(struct fake_live *live)
{
    map_each (entry, &live->threads) {
        struct live_thread *sampled = entry->pointer;
        api_close_pointer(&sampled->thread);
        api_close_pointer(&sampled->process);
        free(sampled);
    }
    map_deinit(&live->threads);
    map_deinit(&live->children);
}
