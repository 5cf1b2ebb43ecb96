#include "capturing_host.h"

#include <err.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "capture_writer.h"
#include "process/live.h"
#include "track/linux/host.h"

struct capturing_host {
    struct linux_host host;
    struct linux_host *live;
    FILE *capture;
    struct intern_table binaries; /* their identities */
    struct map kernel_modules;    /* the address of a live one -> captured_module */
};

struct captured_module {
    struct kernel_module module;
    struct symbol_provider symbols;
    struct symbol_provider *live;
    FILE *capture;
};

struct captured_process {
    struct live_process process;
    struct host clock; /* so that each process's readings keep their own order */
    struct live_process *live;
    FILE *capture;
};

struct captured_file {
    struct captured_process *process;
    char *path;
    FILE *live;
    uint64_t offset;
};

static struct answer success(uint64_t value, uint64_t extra, const char *text)
{
    return (struct answer){0, value, extra, text, text ? strlen(text) : 0};
}

static struct answer unless(bool has_failed, struct answer answer)
{
    return has_failed ? (struct answer){.status = CAPTURE_NO_CODE} : answer;
}

/* The result borrows `lines`. */
static struct answer failure(const struct error *error, struct buffer *lines)
{
    array_each (line, &error->lines)
        buffer_format(lines, "%s%s", lines->size ? "\n" : "", *line);
    struct answer answer = success(0, 0, buffer_string(lines));
    answer.status = error->code ? (uint64_t)error->code : CAPTURE_NO_CODE;
    return answer;
}

static struct captured_process *process_of(struct live_process *process)
{
    return CONTAINER_OF(process, struct captured_process, process);
}

static uint64_t process_now(struct host *clock)
{
    struct captured_process *self = CONTAINER_OF(clock, struct captured_process, clock);
    uint64_t time = live_now(self->live);
    capture_answer(self->capture, success(time, 0, NULL), ASK_NOW, self->process.pid);
    return time;
}

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    struct captured_process *self = CONTAINER_OF(memory, struct captured_process, process.memory);
    bool is_read = live_read(self->live, address, into, size);
    capture_answer(self->capture, unless(!is_read, (struct answer){.bytes = into, .size = size}),
                   ASK_READ, self->process.pid, address, size);
    return is_read ? MEMORY_OK : MEMORY_UNREADABLE;
}

static void close_process(struct live_process *process)
{
    live_close(process_of(process)->live);
    free(process_of(process));
}

static char *find_library(struct live_process *process, const char *pattern)
{
    struct captured_process *self = process_of(process);
    char *path = live_find_library(self->live, pattern);
    capture_answer(self->capture, unless(!path, success(0, 0, path)), ASK_LIBRARY, process->pid,
                   pattern);
    return path;
}

static struct error *find_exports(struct live_process *process, const char *pattern,
                                  const char *const *names, size_t count, uint64_t *addresses)
{
    struct captured_process *self = process_of(process);
    struct error *error = live_find_exports(self->live, pattern, names, count, addresses);
    CLEANUP(buffer_deinit) struct buffer lines = {0};
    struct answer found = {.bytes = addresses, .size = count * sizeof(*addresses)};
    capture_answer(self->capture, error ? failure(error, &lines) : found, ASK_EXPORTS, process->pid,
                   pattern, names[0]);
    return error;
}

static uint32_t inner_tid(struct live_process *process, uint32_t tid)
{
    struct captured_process *self = process_of(process);
    uint32_t inner = live_inner_tid(self->live, tid);
    capture_answer(self->capture, success(inner, 0, NULL), ASK_INNER_TID, process->pid, tid);
    return inner;
}

static uint32_t outer_tid(struct live_process *process, uint32_t inner)
{
    struct captured_process *self = process_of(process);
    uint32_t tid = live_outer_tid(self->live, inner);
    capture_answer(self->capture, success(tid, 0, NULL), ASK_OUTER_TID, process->pid, inner);
    return tid;
}

static uint64_t thread_progress(struct live_process *process, uint32_t tid)
{
    struct captured_process *self = process_of(process);
    uint64_t progress = live_thread_progress(self->live, tid);
    capture_answer(self->capture, success(progress, 0, NULL), ASK_PROGRESS, tid);
    return progress;
}

static bool read_process_maps(struct live_process *process, struct buffer *text)
{
    struct captured_process *self = process_of(process);
    bool is_read = live_read_maps(self->live, text);
    capture_answer(self->capture, unless(!is_read, success(process->pid, 0, buffer_string(text))),
                   ASK_MAPS, process->pid);
    return is_read;
}

static ssize_t read_file(void *cookie, char *into, size_t size)
{
    struct captured_file *self = cookie;
    clearerr(self->live);
    size = fread(into, 1, size, self->live);
    capture_answer(self->process->capture, (struct answer){.bytes = into, .size = size},
                   ASK_CONTENTS, self->process->process.pid, self->path, self->offset);
    self->offset += size;
    return (ssize_t)size;
}

static int seek_file(void *cookie, off64_t *offset, int whence)
{
    struct captured_file *self = cookie;
    self->offset = (whence == SEEK_CUR ? self->offset : 0) + (uint64_t)*offset;
    *offset = (off64_t)self->offset;
    return fseeko(self->live, *offset, SEEK_SET);
}

static int close_file(void *cookie)
{
    struct captured_file *self = cookie;
    fclose(self->live);
    free(self->path);
    free(self);
    return 0;
}

static struct error *open_file(struct live_process *process, const char *path, FILE **file,
                               struct live_file_status *status)
{
    struct captured_process *self = process_of(process);
    FILE *live;
    struct error *error = live_open_file(self->live, path, &live, status);
    CLEANUP(buffer_deinit) struct buffer lines = {0};
    struct answer found = {.bytes = status, .size = live ? sizeof(*status) : 0};
    capture_answer(self->capture, error ? failure(error, &lines) : found, ASK_OPEN, process->pid,
                   path);
    if (live) {
        struct captured_file *cookie = heap_allocate(1, sizeof(*cookie));
        *cookie = (struct captured_file){self, heap_string(path), live, 0};
        *file = fopencookie(
            cookie, "r",
            (cookie_io_functions_t){.read = read_file, .seek = seek_file, .close = close_file});
    }
    return error;
}

static int open_thread(struct live_process *process, const char *name)
{
    struct captured_process *self = process_of(process);
    int thread = live_open_thread(self->live, name);
    capture_answer(self->capture, unless(thread < 0, success((uint64_t)thread, 0, NULL)),
                   ASK_THREAD, process->pid, name);
    return thread;
}

static uint64_t thread_activity(struct live_process *process, int thread)
{
    struct captured_process *self = process_of(process);
    uint64_t activity = live_thread_activity(self->live, thread);
    capture_answer(self->capture, success(activity, 0, NULL), ASK_ACTIVITY, process->pid, thread);
    return activity;
}

static void close_thread(struct live_process *process, int thread)
{
    live_close_thread(process_of(process)->live, thread);
}

static const struct live_operations operations = {
    close_process,     find_library, find_exports, thread_progress, outer_tid,    inner_tid,
    read_process_maps, open_file,    open_thread,  thread_activity, close_thread,
};

static struct capturing_host *self_of(struct linux_host *host)
{
    return CONTAINER_OF(host, struct capturing_host, host);
}

static uint64_t now(struct host *host)
{
    struct capturing_host *self = self_of(linux_host_of(host));
    uint64_t time = host_now(&self->live->host);
    capture_answer(self->capture, success(time, 0, NULL), ASK_NOW, 0U);
    return time;
}

static struct error *open_process(struct host *host, uint32_t pid, struct live_process **process)
{
    struct capturing_host *self = self_of(linux_host_of(host));
    struct live_process *live;
    struct error *error = self->live->host.open_process(&self->live->host, pid, &live);
    CLEANUP(buffer_deinit) struct buffer lines = {0};
    capture_answer(self->capture,
                   error ? failure(error, &lines)
                         : success(live->inner_pid, live->word_size, live->name),
                   ASK_PROCESS, pid);
    TRY(error);
    struct captured_process *captured = heap_allocate(1, sizeof(*captured));
    *captured = (struct captured_process){*live, {.now = process_now}, live, self->capture};
    captured->process.memory.read = read_memory;
    captured->process.operations = &operations;
    captured->process.host = &captured->clock;
    *process = &captured->process;
    return NULL;
}

static void start_work(struct host *host, struct work *work)
{
    struct host *live = &self_of(linux_host_of(host))->live->host;
    live->start_work(live, work);
}

static bool finish_work(struct host *host, bool wait)
{
    struct capturing_host *self = self_of(linux_host_of(host));
    bool is_idle = self->live->host.finish_work(&self->live->host, wait);
    if (!wait)
        capture_answer(self->capture, success(is_idle, 0, NULL), ASK_IDLE);
    return is_idle;
}

static bool read_status(struct linux_host *host, uint32_t id, struct proc_status *status)
{
    struct capturing_host *self = self_of(host);
    *status = (struct proc_status){0};
    bool is_read = self->live->read_status(self->live, id, status);
    capture_answer(self->capture,
                   unless(!is_read, success(status->start_time, status->stack_base, status->name)),
                   ASK_STATUS, id);
    return is_read;
}

static const char *read_role(struct linux_host *host, uint32_t pid)
{
    struct capturing_host *self = self_of(host);
    const char *role = self->live->read_role(self->live, pid);
    capture_answer(self->capture, unless(!role, success(0, 0, role ?: "")), ASK_ROLE, pid);
    return role;
}

static uint32_t read_maps(struct linux_host *host, uint32_t pid, struct buffer *text)
{
    struct capturing_host *self = self_of(host);
    uint32_t tid = self->live->read_maps(self->live, pid, text);
    capture_answer(self->capture, unless(!tid, success(tid, 0, buffer_string(text))), ASK_MAPS,
                   pid);
    return tid;
}

static int find_root(struct linux_host *host, uint32_t tid)
{
    return self_of(host)->live->find_root(self_of(host)->live, tid);
}

static void keep_roots(struct linux_host *host, const struct map *kept)
{
    self_of(host)->live->keep_roots(self_of(host)->live, kept);
}

/* The result borrows `contents`. */
static struct answer whole_file(int fd, struct buffer *contents)
{
    struct stat status;
    if (fstat(fd, &status) != 0 ||
        pread(fd, buffer_extend(contents, (size_t)status.st_size), (size_t)status.st_size, 0) < 0)
        err(1, "cannot copy a binary into the capture");
    return (struct answer){.bytes = contents->bytes, .size = contents->size};
}

static bool is_at(const char *path, const struct file_identity *identity)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == identity->device &&
           status.st_ino == identity->inode;
}

static int open_binary(struct linux_host *host, const struct mapping_event *mapping,
                       const struct mapping_context *context, struct file_identity *identity)
{
    struct capturing_host *self = self_of(host);
    int fd = self->live->open_binary(self->live, mapping, context, identity);
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    struct answer answer = {.status = fd < 0 ? (uint64_t)-fd : 0};
    if (fd >= 0) {
        size_t known_count = self->binaries.entries.count;
        uint32_t number = intern_bytes(&self->binaries, identity, sizeof(*identity));
        if (number > known_count && !is_at(mapping->path, identity))
            answer = whole_file(fd, &contents);
        answer.value = number;
        answer.extra = identity->modified;
    }
    capture_answer(self->capture, answer, ASK_BINARY, mapping->inode, mapping->path);
    return fd;
}

static struct error *open_vdso(struct linux_host *host, const struct mapping_event *mapping,
                               uint32_t tid, int *fd)
{
    struct capturing_host *self = self_of(host);
    struct error *error = self->live->open_vdso(self->live, mapping, tid, fd);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    capture_answer(self->capture, error ? failure(error, &bytes) : whole_file(*fd, &bytes),
                   ASK_VDSO, mapping->start);
    return error;
}

/* On the symbolizer's thread. */
static void look_up_in_kernel(struct symbol_provider *symbols, uint64_t offset,
                              struct frame_name *name)
{
    struct captured_module *self = CONTAINER_OF(symbols, struct captured_module, symbols);
    self->live->lookup(self->live, offset, name);
    struct buffer record = {0};
    struct codec codec = capture_begin(&record, "kernel_name");
    codec_text(&codec, self->module.module.path);
    codec_number(&codec, offset);
    codec_text(&codec, name->count ? name->locations[0].function : NULL);
    codec_number(&codec, name->start);
    codec_number(&codec, name->cause);
    codec_number(&codec, name->kind);
    capture_end(self->capture, &record);
}

static const struct kernel_module *find_kernel_code(struct linux_host *host, uint64_t address,
                                                    uint64_t time, uint64_t *offset)
{
    struct capturing_host *self = self_of(host);
    const struct kernel_module *live =
        self->live->find_kernel_code(self->live, address, time, offset);
    capture_answer(self->capture, success(*offset, 0, live->module.path), ASK_KERNEL, address);
    struct captured_module *captured = map_get_pointer(&self->kernel_modules, (uintptr_t)live, 0);
    if (!captured) {
        captured = heap_allocate(1, sizeof(*captured));
        *captured = (struct captured_module){{live->module, &captured->symbols},
                                             {.lookup = look_up_in_kernel},
                                             live->symbols,
                                             self->capture};
        map_put_pointer(&self->kernel_modules, (uintptr_t)live, 0, captured);
    }
    return &captured->module;
}

static bool is_in_interrupt(struct linux_host *host, const uint64_t *frames, size_t count)
{
    struct capturing_host *self = self_of(host);
    bool is_in = self->live->is_in_interrupt(self->live, frames, count);
    capture_answer(self->capture, success(is_in, 0, NULL), ASK_INTERRUPT);
    return is_in;
}

static void update_kernel(struct linux_host *host, const struct event *event)
{
    self_of(host)->live->update_kernel(self_of(host)->live, event);
}

static bool read_proc(struct linux_host *host, const char *path, struct buffer *text)
{
    struct capturing_host *self = self_of(host);
    bool is_read = self->live->read_proc(self->live, path, text);
    capture_answer(self->capture, unless(!is_read, success(0, 0, buffer_string(text))), ASK_PROC,
                   path);
    return is_read;
}

static void list_proc(struct linux_host *host, const char *path, id_list *ids)
{
    struct capturing_host *self = self_of(host);
    AUTO_ARRAY id_list listed = {0};
    self->live->list_proc(self->live, path, &listed);
    capture_answer(self->capture,
                   (struct answer){.bytes = listed.items, .size = listed.count * sizeof(uint32_t)},
                   ASK_PROC, path);
    array_each (id, &listed)
        array_push(ids, *id);
}

static void destroy(struct host *host)
{
    struct capturing_host *self = self_of(linux_host_of(host));
    self->live->host.destroy(&self->live->host);
    capture_close(self->capture);
    intern_deinit(&self->binaries);
    map_each (entry, &self->kernel_modules)
        free(entry->pointer);
    map_deinit(&self->kernel_modules);
    free(self);
}

struct host *capturing_host_create(struct host *live, FILE *capture)
{
    struct capturing_host *self = heap_allocate(1, sizeof(*self));
    *self = (struct capturing_host){
        {{now, open_process, start_work, finish_work, destroy, NULL},
         read_status,
         read_role,
         read_maps,
         find_root,
         keep_roots,
         open_binary,
         open_vdso,
         find_kernel_code,
         is_in_interrupt,
         update_kernel,
         read_proc,
         list_proc},
        linux_host_of(live),
        .capture = capture,
    };
    return &self->host.host;
}
