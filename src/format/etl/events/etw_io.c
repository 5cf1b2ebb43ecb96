/* The opcodes and payloads are those of the MOF class DiskIo: DiskIo_TypeGroup1 (completions),
 * DiskIo_TypeGroup2 (issues) and DiskIo_TypeGroup3 (flushes). */
#include "format/etl/events/etw_io.h"

#include "format/etl/etw_payload.h"

enum {
    OPCODE_READ = 10,
    OPCODE_WRITE = 11,
    OPCODE_READ_ISSUED = 12,
    OPCODE_FLUSH = 14,
    OPCODE_FLUSH_ISSUED = 15,
    MAX_IN_FLIGHT = 1 << 16, /* more means that the trace lacks their ends */
};

struct completion {
    uint64_t request;
    uint64_t key;
    uint64_t ticks_taken;
    uint32_t disk;
    uint32_t bytes;
    uint32_t tid; /* UINT32_MAX if the record does not tell */
};

static void put_in_flight(struct map *map, uint64_t request, uint64_t value)
{
    if (map->count >= MAX_IN_FLIGHT)
        map_deinit(map);
    map_put(map, request, 0, value);
}

static uint64_t take(struct map *map, uint64_t request)
{
    uint64_t value = map_get(map, request, 0);
    map_remove(map, request, 0);
    return value;
}

/* From Windows 8 on, the payload ends with the thread that issued the request. */
static uint32_t read_issuer(struct cursor *payload, const struct etw_record *record)
{
    return record->version >= 3 ? cursor_u32(payload) : record->tid;
}

static struct etw_origin origin_of(const struct etw_io *io, uint32_t tid,
                                   const struct etw_record *record, bool has_stack)
{
    const struct etw_thread *thread = etw_schedule_find(io->schedule, tid);
    return (struct etw_origin){record->timestamp, thread ? thread->pid : UINT32_MAX, tid,
                               has_stack ? record->pointer_size : 0};
}

static bool read_issue(struct etw_io *io, const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    uint64_t request = etw_payload_pointer(&payload, record);
    uint32_t tid = read_issuer(&payload, record);
    if (payload.failed || tid == UINT32_MAX)
        return !payload.failed;
    put_in_flight(&io->issuers, request, tid + 1ULL);
    if (record->opcode == OPCODE_FLUSH_ISSUED || !tid)
        return true;
    struct etw_deferred deferred = {.kind = EVENT_DISK_REQUEST, .is_pending = true};
    put_in_flight(
        &io->pending, request,
        etw_deferred_add(io->schedule->deferred_queue, origin_of(io, tid, record, true), deferred));
    return true;
}

static bool parse_completion(struct etw_io *io, const struct etw_record *record,
                             struct completion *done)
{
    struct cursor payload = etw_payload(record);
    *done = (struct completion){.disk = cursor_u32(&payload)};
    cursor_u32(&payload); /* the IRP's flags */
    if (record->opcode == OPCODE_FLUSH) {
        done->ticks_taken = cursor_u64(&payload);
        done->request = etw_payload_pointer(&payload, record);
    } else {
        done->bytes = cursor_u32(&payload);
        cursor_bytes(&payload, sizeof(uint32_t) + sizeof(uint64_t)); /* up to the offset's end */
        done->key = etw_payload_pointer(&payload, record);
        done->request = etw_payload_pointer(&payload, record);
        done->ticks_taken = cursor_u64(&payload);
    }
    done->tid = read_issuer(&payload, record);
    done->ticks_taken = MIN(done->ticks_taken, record->timestamp);
    if (!payload.failed)
        etw_files_use(io->schedule->files, done->key);
    return !payload.failed;
}

static bool read_completion(struct etw_io *io, const struct etw_record *record)
{
    struct completion done;
    if (!parse_completion(io, record, &done))
        return false;
    uint64_t issuer = take(&io->issuers, done.request);
    uint32_t tid = issuer ? (uint32_t)(issuer - 1) : done.tid;
    struct etw_deferred deferred = {
        .span = {record->timestamp - done.ticks_taken, done.ticks_taken, done.ticks_taken ?: 1},
        .file = etw_files_find(io->schedule->files, done.key, 0),
        .disk = done.disk + 1,
        .bytes = done.bytes,
        .kind = EVENT_DISK_REQUEST,
        .wait_kind = WAIT_DISK,
        .flags = record->opcode == OPCODE_WRITE ? WAIT_WRITES : 0,
    };
    struct etw_thread *thread = etw_schedule_find(io->schedule, tid);
    if (thread && thread->state == ETW_BLOCKED && thread->may_await_io) {
        thread->completed_at = record->timestamp;
        thread->completed_file = deferred.file;
        thread->completed_disk = deferred.disk;
    }
    struct etw_deferred *issued =
        etw_deferred_find(io->schedule->deferred_queue, take(&io->pending, done.request));
    if (record->opcode == OPCODE_FLUSH)
        return true;
    if (issued)
        *issued = deferred;
    else
        etw_deferred_add(io->schedule->deferred_queue, origin_of(io, tid, record, false), deferred);
    return true;
}

static bool is_completion(const struct etw_record *record)
{
    return record->opcode == OPCODE_READ || record->opcode == OPCODE_WRITE ||
           record->opcode == OPCODE_FLUSH;
}

bool etw_io_read_disk(struct etw_io *io, const struct etw_record *record)
{
    if (is_completion(record))
        return read_completion(io, record);
    bool is_issue = record->opcode >= OPCODE_READ_ISSUED && record->opcode <= OPCODE_FLUSH_ISSUED;
    return !is_issue || read_issue(io, record);
}

bool etw_io_preview_disk(struct etw_io *io, const struct etw_record *record)
{
    struct completion done;
    return is_completion(record) && parse_completion(io, record, &done) &&
           record->opcode != OPCODE_FLUSH;
}

static void end_call(struct etw_io *io, uint64_t request)
{
    uint64_t caller = take(&io->callers, request);
    struct etw_thread *thread = etw_schedule_find(io->schedule, (uint32_t)caller);
    if (!thread)
        return;
    size_t kept = 0;
    for (size_t index = 0; index < ETW_MAX_FILE_CALLS; index++) {
        struct etw_file_call call = thread->calls[index];
        thread->calls[index] = (struct etw_file_call){0};
        if (call.request != request)
            thread->calls[kept++] = call;
    }
}

bool etw_io_read_file(struct etw_io *io, const struct etw_record *record)
{
    struct etw_file_call call;
    if (!etw_files_read(io->schedule->files, record, &call))
        return false;
    if (!call.request)
        return true;
    end_call(io, call.request);
    struct etw_thread *thread = call.is_end ? NULL : etw_schedule_find(io->schedule, call.tid);
    if (thread) {
        memmove(thread->calls + 1, thread->calls, sizeof(thread->calls) - sizeof(call));
        thread->calls[0] = call;
        put_in_flight(&io->callers, call.request, call.tid);
    }
    return true;
}

void etw_io_preview_file(struct etw_io *io, const struct etw_record *record)
{
    struct etw_file_call call;
    etw_files_read(io->schedule->files, record, &call);
}

void etw_io_deinit(struct etw_io *io)
{
    map_deinit(&io->issuers);
    map_deinit(&io->pending);
    map_deinit(&io->callers);
}
