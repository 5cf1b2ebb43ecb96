#include "runtime/perfmap/perfmap.h"

#include "os/os.h"
#include "runtime/perfmap/files.h"
#include "runtime/perfmap/listing.h"

/* For so long after the attach, samples have yet to show where code runs. */
#define WARM_UP_TIME (2 * SECOND)
/* The file of a process that has not been sampled for so long is read only that often. */
#define IDLE_TIME SECOND

enum {
    PAGE_BYTES = 4096,
    CHUNK_BYTES = 256 << 10,
    CHUNKS_PER_POLL = 32,     /* so that a large file does not hold the sampling up */
    MAX_UNREAD_CHUNKS = 8192, /* that may be waiting to be read */
    MAX_ADDRESSES = 1 << 16,
};

struct perfmap {
    struct runtime runtime;
    const struct runtime_host *host;
    struct followed_file file;
    bool is_dump;
    struct jit_map names;
    struct listing listing;
    struct buffer unread;
    uint64_t size_at_open; /* 0 once it has been written anew */
    uint64_t size_at_end;  /* when the end of the file was last reached */
    uint64_t opened_at;
    uint64_t read_at;          /* when the end of the file was last reached */
    uint64_t time;             /* of the sample at hand */
    struct address_space code; /* the mappings that have been seen executable, or sampled */
};

static struct perfmap *self_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct perfmap, runtime);
}

static bool overlaps(const struct address_space *space, const struct mapping *range)
{
    const struct mapping *below = address_space_find_below(space, range->end);
    return address_space_find(space, range->end - 1) || (below && below->end > range->start);
}

/* Neither format says when code is freed, and V8 also lists bytecode, which lies in its heap. A JIT
 * may keep its code writable, and not executable, for much of the time. */
static void sweep(struct perfmap *self)
{
    if (!jit_map_needs_sweep(&self->names))
        return;
    CLEANUP(address_space_deinit) struct address_space all = {0};
    CLEANUP(address_space_deinit) struct address_space executable = {0};
    code_files_list_mappings(self->host->process, &all, &executable);
    CLEANUP(address_space_deinit) struct address_space earlier = self->code;
    self->code = (struct address_space){0};
    array_each (mapping, &all.mappings) {
        if (address_space_find(&executable, mapping->start) || overlaps(&earlier, mapping))
            address_space_add(&self->code, *mapping);
    }
    bool is_warming_up = live_now(self->host->process) < self->opened_at + WARM_UP_TIME;
    jit_map_sweep(&self->names, !all.mappings.count ? NULL : is_warming_up ? &all : &self->code);
}

/* False at the end of the file. */
static bool read_chunk(struct perfmap *self)
{
    size_t size =
        followed_file_read(&self->file, buffer_extend(&self->unread, CHUNK_BYTES), CHUNK_BYTES);
    self->unread.size -= CHUNK_BYTES - size;
    /* The file is opened after the first samples, so its lines may be newer than those. */
    self->listing.earliest = self->read_at;
    self->listing.latest =
        self->file.offset <= self->size_at_open ? self->opened_at : live_now(self->host->process);
    struct cursor rest = cursor_over(self->unread.bytes, self->unread.size);
    (self->is_dump ? listing_read_dump : listing_read_map)(&self->listing, &rest);
    self->unread.size = rest.left < CHUNK_BYTES ? rest.left : 0;
    memmove(self->unread.bytes, rest.next, self->unread.size);
    self->names.has_overflowed |=
        (self->file.offset - self->size_at_end) / CHUNK_BYTES >= MAX_UNREAD_CHUNKS;
    sweep(self);
    return size == CHUNK_BYTES;
}

/* What the file no longer lists may have been replaced, by a line that was never read. */
static void start_over(struct perfmap *self)
{
    jit_map_withdraw_all(&self->names, self->read_at, live_now(self->host->process));
    self->listing = (struct listing){.names = &self->names};
    self->unread.size = self->size_at_open = self->size_at_end = 0;
}

static void catch_up(struct perfmap *self, unsigned max_chunks)
{
    uint64_t now = live_now(self->host->process);
    self->names.is_behind = true;
    enum followed_change change = followed_file_check(&self->file);
    if (change == FOLLOWED_IN_DOUBT)
        return;
    if (change == FOLLOWED_REWRITTEN)
        start_over(self);
    while (!self->names.has_overflowed && !self->listing.is_damaged && read_chunk(self)) {
        if (!--max_chunks)
            return;
    }
    self->read_at = now;
    self->size_at_end = self->file.offset;
    self->names.is_behind = false;
    if (!self->listing.has_times)
        self->names.known_until = now;
}

static void enter(struct runtime *runtime, uint64_t time)
{
    struct perfmap *self = self_of(runtime);
    self->time = time;
    jit_map_advance(&self->names, time);
    if (self->read_at && time > self->read_at)
        catch_up(self, 1);
}

static bool claim(struct runtime *runtime, const struct code_site *site, uint64_t *token)
{
    if (!site->module || site->module->kind != MODULE_JIT)
        return false;
    struct perfmap *self = self_of(runtime);
    uint64_t page = site->address / PAGE_BYTES * PAGE_BYTES;
    if (!address_space_find(&self->code, site->address) &&
        self->code.mappings.count < MAX_ADDRESSES)
        address_space_add(&self->code, (struct mapping){page, .end = page + PAGE_BYTES});
    *token = jit_map_token(&self->names, site->address, site->address, self->time);
    return true;
}

static void poll_runtime(struct runtime *runtime)
{
    struct perfmap *self = self_of(runtime);
    jit_map_advance_to_now(&self->names);
    uint64_t now = live_now(self->host->process);
    if (self->names.is_behind || now < self->time + IDLE_TIME || now > self->read_at + IDLE_TIME)
        catch_up(self, CHUNKS_PER_POLL);
    if (self->read_at)
        jit_map_resolve(&self->names, false);
}

static void finish(struct runtime *runtime)
{
    struct perfmap *self = self_of(runtime);
    catch_up(self, MAX_UNREAD_CHUNKS);
    if (self->file.is_in_doubt)
        catch_up(self, MAX_UNREAD_CHUNKS);
    jit_map_resolve(&self->names, true);
    if (self->listing.is_damaged || self->names.has_overflowed)
        log_warning(self->host->log, "the list of the code of %s is %s, so some of it has no names",
                    self->host->description, self->listing.is_damaged ? "damaged" : "too large");
}

static void destroy(struct frame_walker *walker)
{
    struct perfmap *self = CONTAINER_OF(walker, struct perfmap, runtime.walker);
    followed_file_deinit(&self->file);
    jit_map_deinit(&self->names);
    buffer_deinit(&self->unread);
    address_space_deinit(&self->code);
    free(self);
}

bool perfmap_is_written(struct live_process *process)
{
    CLEANUP(followed_file_deinit) struct followed_file file = {0};
    error_free(code_files_open(process, &file, &(bool){false}));
    return file.stream;
}

struct error *perfmap_attach(const struct runtime_host *host, struct runtime **runtime)
{
    struct followed_file file = {0};
    bool is_dump;
    struct error *error = code_files_open(host->process, &file, &is_dump);
    if (error || !file.stream) {
        followed_file_deinit(&file);
        return error;
    }
    struct perfmap *self = heap_allocate(1, sizeof(*self));
    self->runtime = (struct runtime){{.destroy = destroy}, claim,  enter,
                                     poll_runtime,         finish, .is_urgent = false};
    self->host = host;
    self->file = file;
    self->is_dump = is_dump;
    self->size_at_open = file.status.size;
    self->opened_at = live_now(self->host->process);
    self->names.symbols = host->names;
    self->names.host = host->process->host;
    self->listing.names = &self->names;
    jit_map_advance_to_now(&self->names);
    catch_up(self, CHUNKS_PER_POLL);
    log_info(host->log, "%s names its generated code in a %s", host->description,
             is_dump ? "jitdump file" : "perf map");
    *runtime = &self->runtime;
    return NULL;
}
