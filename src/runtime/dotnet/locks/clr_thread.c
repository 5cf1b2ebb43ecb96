#include "runtime/dotnet/locks/clr_thread.h"

#define SWITCHED_OUT_FIBER_OSID 0xbaadf00dU

enum {
    STATE_FIELDS_SIZE = 8,     /* m_State and m_fPreemptiveGCDisabled, which m_pFrame follows */
    FIRST_COMPACT_VERSION = 9, /* before it, a pointer precedes those, and m_pDomain follows */
    MAX_OS_ID_OFFSET = 2048,
    MAX_THREAD_SIZE = 4096,
    MAX_CANDIDATES = 512,
};

static uint64_t frame_offset(const struct live_process *process, uint32_t version)
{
    return (version < FIRST_COMPACT_VERSION ? process->word_size : 0) + STATE_FIELDS_SIZE;
}

/* The Framework has m_dwLockCount before m_ThreadId. */
static uint64_t managed_id_offset(const struct live_process *process, uint32_t version)
{
    uint64_t pointers = version < FIRST_COMPACT_VERSION ? 2 : 1;
    return frame_offset(process, version) + pointers * process->word_size +
           (version == CLR_FRAMEWORK_VERSION ? sizeof(uint32_t) : 0);
}

/* m_OSThreadId moves between releases and systems. Two handles always follow it: a weak one of the
 * managed Thread, and a strong one that may be empty. */
static bool is_os_id(struct live_process *process, uint64_t field)
{
    uint64_t handles = field - field % process->word_size + process->word_size;
    uint64_t weak = live_peek_word(process, handles);
    uint64_t strong = live_peek_word(process, handles + process->word_size);
    uint64_t objects[2] = {0};
    return weak != strong && (weak | strong) % process->word_size == 0 &&
           live_read(process, weak, &objects[0], process->word_size) &&
           live_read(process, strong, &objects[1], process->word_size) &&
           (!objects[1] || objects[1] == objects[0]);
}

static uint32_t find_os_id(struct live_process *process, uint64_t thread, uint64_t from,
                           uint32_t tid)
{
    CLEANUP(pages_deinit) struct pages pages = {.process = process};
    for (uint64_t offset = from; offset < MAX_OS_ID_OFFSET; offset += sizeof(tid)) {
        if (pages_unsigned(&pages, thread + offset, sizeof(tid)) == tid &&
            is_os_id(process, thread + offset))
            return (uint32_t)offset;
    }
    return 0;
}

struct clr_thread clr_thread_find(struct live_process *process, uint32_t version,
                                  struct stack_segment stack, uint32_t tid)
{
    struct cursor words = cursor_over(stack.bytes, stack.size);
    uint64_t id = managed_id_offset(process, version);
    for (unsigned count = 0; tid && words.left >= process->word_size && count < MAX_CANDIDATES;) {
        uint64_t thread = cursor_unsigned(&words, process->word_size);
        if (!clr_is_pointer(thread, process->word_size, stack))
            continue;
        count++;
        uint64_t frame = live_peek_word(process, thread + frame_offset(process, version));
        uint32_t offset = stack_segment_holds(&stack, frame, 1)
                              ? find_os_id(process, thread, id + sizeof(uint32_t), tid)
                              : 0;
        if (offset)
            return (struct clr_thread){
                thread, (uint32_t)live_peek(process, thread + id, sizeof(uint32_t)), offset};
    }
    return (struct clr_thread){0};
}

bool clr_thread_points_to(struct pages *pages, const struct clr_thread *thread, uint64_t address)
{
    for (uint64_t offset = 0; thread->address && offset < MAX_THREAD_SIZE;
         offset += pages->process->word_size) {
        if (pages_word(pages, thread->address + offset) == address)
            return true;
    }
    return false;
}

bool clr_thread_read_os_id(struct live_process *process, const struct clr_thread *known,
                           uint64_t other, uint32_t *tid)
{
    uint64_t field = other + known->os_id_offset;
    if (!known->address || !other || !live_read(process, field, tid, sizeof(*tid)))
        return false;
    *tid = *tid == SWITCHED_OUT_FIBER_OSID ? 0 : *tid;
    return is_os_id(process, field);
}
