#include "replayed_host.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/live.h"

struct kernel_name {
    struct frame_name name;
    struct location location;
};

struct replayed_module {
    struct kernel_module module;
    struct symbol_provider symbols;
    const struct map *names;
    uint32_t number;
};

struct replayed_process {
    struct live_process process;
    struct host clock;
    struct replayed_host *host;
};

struct replayed_file {
    struct answers *answers;
    uint32_t pid;
    char *path;
    uint64_t offset;
};

/* NULL for a success. */
static struct error *error_of(struct answer answer)
{
    if (!answer.status)
        return NULL;
    AUTO_FREE char *lines = heap_string(answer.bytes ?: "the capture has no answer");
    char *rest = lines;
    struct error *error = error_new("%s", strsep(&rest, "\n"));
    while (rest)
        error_add(error, "%s", strsep(&rest, "\n"));
    error->code = answer.status == CAPTURE_NO_CODE ? 0 : (int)answer.status;
    return error;
}

static uint64_t read_clock(struct replayed_host *self, uint32_t pid)
{
    struct answer answer;
    answers_take(&self->answers, &answer, ASK_NOW, pid);
    return self->answers.is_strict ? answer.value : MAX(answer.value, self->time);
}

static uint32_t take_maps(struct answers *answers, uint32_t pid, struct buffer *text)
{
    struct answer answer;
    answers_take(answers, &answer, ASK_MAPS, pid);
    buffer_append(text, answer.bytes, answer.size);
    return (uint32_t)answer.value;
}

static struct answers *answers_of(struct live_process *process)
{
    return &CONTAINER_OF(process, struct replayed_process, process)->host->answers;
}

static uint64_t process_now(struct host *clock)
{
    struct replayed_process *self = CONTAINER_OF(clock, struct replayed_process, clock);
    return read_clock(self->host, self->process.pid);
}

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    struct live_process *process = CONTAINER_OF(memory, struct live_process, memory);
    struct answer answer;
    struct cursor bytes =
        answers_take(answers_of(process), &answer, ASK_READ, process->pid, address, size)
            ? cursor_over(answer.bytes, answer.size)
            : answers_memory(answers_of(process), process->pid, address);
    const uint8_t *found = cursor_bytes(&bytes, size);
    if (found)
        memcpy(into, found, size);
    return found ? MEMORY_OK : MEMORY_UNREADABLE;
}

static void close_process(struct live_process *process)
{
    free(process->name);
    free(CONTAINER_OF(process, struct replayed_process, process));
}

static char *find_library(struct live_process *process, const char *pattern)
{
    struct answer answer;
    answers_take(answers_of(process), &answer, ASK_LIBRARY, process->pid, pattern);
    return answer.status || !answer.bytes ? NULL : heap_string(answer.bytes);
}

static struct error *find_exports(struct live_process *process, const char *pattern,
                                  const char *const *names, size_t count, uint64_t *addresses)
{
    struct answer answer;
    answers_take(answers_of(process), &answer, ASK_EXPORTS, process->pid, pattern, names[0]);
    TRY(error_of(answer));
    struct cursor found = cursor_over(answer.bytes, answer.size);
    for (size_t index = 0; index < count; index++)
        addresses[index] = cursor_u64(&found);
    return NULL;
}

static uint32_t inner_tid(struct live_process *process, uint32_t tid)
{
    struct answer answer;
    return answers_take(answers_of(process), &answer, ASK_INNER_TID, process->pid, tid)
               ? (uint32_t)answer.value
               : tid;
}

static uint32_t outer_tid(struct live_process *process, uint32_t inner)
{
    struct answer answer;
    return answers_take(answers_of(process), &answer, ASK_OUTER_TID, process->pid, inner)
               ? (uint32_t)answer.value
               : inner;
}

static uint64_t thread_progress(struct live_process *process, uint32_t tid)
{
    struct answer answer;
    answers_take(answers_of(process), &answer, ASK_PROGRESS, tid);
    return answer.value;
}

static bool read_process_maps(struct live_process *process, struct buffer *text)
{
    return take_maps(answers_of(process), process->pid, text);
}

static ssize_t read_file(void *cookie, char *into, size_t size)
{
    struct replayed_file *self = cookie;
    struct answer answer;
    struct cursor bytes = answers_file(self->answers, self->pid, self->path);
    cursor_bytes(&bytes, self->offset);
    if (answers_take(self->answers, &answer, ASK_CONTENTS, self->pid, self->path, self->offset))
        bytes = cursor_over(answer.bytes, answer.size);
    size = MIN(size, bytes.left);
    if (size)
        memcpy(into, bytes.next, size);
    self->offset += size;
    return (ssize_t)size;
}

static int seek_file(void *cookie, off64_t *offset, int whence)
{
    struct replayed_file *self = cookie;
    self->offset = (whence == SEEK_CUR ? self->offset : 0) + (uint64_t)*offset;
    *offset = (off64_t)self->offset;
    return 0;
}

static int close_file(void *cookie)
{
    free(((struct replayed_file *)cookie)->path);
    free(cookie);
    return 0;
}

static struct error *open_file(struct live_process *process, const char *path, FILE **file,
                               struct live_file_status *status)
{
    struct answers *answers = answers_of(process);
    struct cursor stated = answers_file(answers, process->pid, path);
    struct answer answer;
    if (answers_take(answers, &answer, ASK_OPEN, process->pid, path)) {
        if (answer.status || answer.size != sizeof(*status))
            return error_of(answer);
        memcpy(status, answer.bytes, sizeof(*status));
    } else if (stated.failed) {
        return NULL;
    } else {
        /* Each statement of a file is a write to it. */
        *status = (struct live_file_status){stated.left, .modified = (uintptr_t)stated.next};
    }
    struct replayed_file *cookie = heap_allocate(1, sizeof(*cookie));
    *cookie = (struct replayed_file){answers, process->pid, heap_string(path), 0};
    *file = fopencookie(
        cookie, "r",
        (cookie_io_functions_t){.read = read_file, .seek = seek_file, .close = close_file});
    return NULL;
}

static int open_thread(struct live_process *process, const char *name)
{
    struct answer answer;
    answers_take(answers_of(process), &answer, ASK_THREAD, process->pid, name);
    return answer.status ? -1 : (int)answer.value;
}

static uint64_t thread_activity(struct live_process *process, int thread)
{
    struct answer answer;
    answers_take(answers_of(process), &answer, ASK_ACTIVITY, process->pid, thread);
    return answer.value;
}

static void close_thread(struct live_process *process, int thread)
{
    (void)process;
    (void)thread;
}

static const struct live_operations operations = {
    close_process,     find_library, find_exports, thread_progress, outer_tid,    inner_tid,
    read_process_maps, open_file,    open_thread,  thread_activity, close_thread,
};

static struct replayed_host *self_of(struct linux_host *host)
{
    return CONTAINER_OF(host, struct replayed_host, host);
}

static uint64_t now(struct host *host)
{
    return read_clock(self_of(linux_host_of(host)), 0);
}

static struct error *open_process(struct host *host, uint32_t pid, struct live_process **process)
{
    struct replayed_host *self = self_of(linux_host_of(host));
    struct answer answer;
    answers_take(&self->answers, &answer, ASK_PROCESS, pid);
    TRY(error_of(answer));
    struct replayed_process *replayed = heap_allocate(1, sizeof(*replayed));
    *replayed = (struct replayed_process){
        {{.read = read_memory},
         pid,
         (uint32_t)answer.value,
         (uint8_t)answer.extra,
         heap_string(answer.bytes ?: ""),
         &operations,
         &replayed->clock},
        {.now = process_now},
        self,
    };
    *process = &replayed->process;
    return NULL;
}

static void start_work(struct host *host, struct work *work)
{
    (void)host;
    work_queue_add(NULL, work);
}

/* The work is done, but its results stay hidden for as long as they did in the live collection. */
static bool finish_work(struct host *host, bool wait)
{
    struct answer answer;
    return wait || !answers_take(&self_of(linux_host_of(host))->answers, &answer, ASK_IDLE) ||
           answer.value;
}

static bool read_status(struct linux_host *host, uint32_t id, struct proc_status *status)
{
    struct answer answer;
    answers_take(&self_of(host)->answers, &answer, ASK_STATUS, id);
    *status = (struct proc_status){.start_time = answer.value, .stack_base = answer.extra};
    snprintf(status->name, sizeof(status->name), "%s", (const char *)answer.bytes ?: "");
    return !answer.status;
}

static const char *read_role(struct linux_host *host, uint32_t pid)
{
    struct answer answer;
    answers_take(&self_of(host)->answers, &answer, ASK_ROLE, pid);
    return answer.status ? NULL : (const char *)answer.bytes;
}

static uint32_t read_maps(struct linux_host *host, uint32_t pid, struct buffer *text)
{
    return take_maps(&self_of(host)->answers, pid, text);
}

/* Debug files are looked for on this machine. */
static int find_root(struct linux_host *host, uint32_t tid)
{
    (void)tid;
    return self_of(host)->root;
}

static void keep_roots(struct linux_host *host, const struct map *kept)
{
    (void)host;
    (void)kept;
}

static int file_with(struct answer answer)
{
    int fd = memfd_create("binary", MFD_CLOEXEC);
    if (fd < 0 || write(fd, answer.bytes, answer.size) != (ssize_t)answer.size)
        err(1, "cannot copy a binary out of the capture");
    return fd;
}

static int open_by_path(const char *path, struct file_identity *identity)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0)
        return -errno;
    *identity = (struct file_identity){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                       (uint64_t)status.st_mtim.tv_sec * SECOND +
                                           (uint64_t)status.st_mtim.tv_nsec};
    return fd;
}

static int open_binary(struct linux_host *host, const struct mapping_event *mapping,
                       const struct mapping_context *context, struct file_identity *identity)
{
    (void)context;
    struct replayed_host *self = self_of(host);
    struct answer answer;
    if (!answers_take(&self->answers, &answer, ASK_BINARY, mapping->inode, mapping->path))
        return open_by_path(mapping->path, identity);
    if (answer.status)
        return -(int)answer.status;
    int fd = (int)map_get(&self->binaries, answer.value, 0) - 1;
    if (fd < 0) {
        fd = answer.bytes ? file_with(answer) : open_by_path(mapping->path, identity);
        if (fd < 0 || (!answer.bytes && identity->modified != answer.extra))
            errx(1, "%s cannot be read, or has changed since the capture", mapping->path);
        map_put(&self->binaries, answer.value, 0, (uint64_t)fd + 1);
    }
    *identity = (struct file_identity){.inode = answer.value};
    return dup(fd);
}

static struct error *open_vdso(struct linux_host *host, const struct mapping_event *mapping,
                               uint32_t tid, int *fd)
{
    (void)tid;
    struct answer answer;
    answers_take(&self_of(host)->answers, &answer, ASK_VDSO, mapping->start);
    TRY(error_of(answer));
    *fd = file_with(answer);
    return NULL;
}

void replayed_host_read_kernel_name(struct replayed_host *host, struct codec *codec)
{
    uint32_t number = intern_string(&host->kernel_paths, codec_text(codec, NULL));
    uint64_t offset = codec_number(codec, 0);
    struct kernel_name *known =
        map_get_pointer(&host->kernel_names, number, offset) ?: heap_allocate(1, sizeof(*known));
    known->location = (struct location){.function = codec_text(codec, NULL), .file = ""};
    known->name = (struct frame_name){&known->location, .count = known->location.function != NULL};
    known->name.start = codec_number(codec, 0);
    known->name.cause = (enum unnamed_cause)codec_number(codec, 0);
    known->name.kind = (enum code_kind)codec_number(codec, 0);
    map_put_pointer(&host->kernel_names, number, offset, known);
}

static void look_up_in_kernel(struct symbol_provider *symbols, uint64_t offset,
                              struct frame_name *name)
{
    struct replayed_module *self = CONTAINER_OF(symbols, struct replayed_module, symbols);
    const struct kernel_name *known = map_get_pointer(self->names, self->number, offset);
    *name = known ? known->name : (struct frame_name){.cause = UNNAMED_NO_SYMBOL, .start = offset};
}

static const struct kernel_module *find_kernel_code(struct linux_host *host, uint64_t address,
                                                    uint64_t time, uint64_t *offset)
{
    (void)time;
    struct replayed_host *self = self_of(host);
    struct answer answer;
    *offset = answers_take(&self->answers, &answer, ASK_KERNEL, address) ? answer.value : address;
    uint32_t number = intern_string(&self->kernel_paths, answer.bytes ?: "[kernel]");
    struct replayed_module *module = map_get_pointer(&self->kernel_modules, number, 0);
    if (!module) {
        module = heap_allocate(1, sizeof(*module));
        *module = (struct replayed_module){
            {{MODULE_KERNEL, .path = intern_get(&self->kernel_paths, number)}, &module->symbols},
            {.lookup = look_up_in_kernel},
            &self->kernel_names,
            number,
        };
        map_put_pointer(&self->kernel_modules, number, 0, module);
    }
    return &module->module;
}

static bool is_in_interrupt(struct linux_host *host, const uint64_t *frames, size_t count)
{
    (void)frames;
    (void)count;
    struct answer answer;
    answers_take(&self_of(host)->answers, &answer, ASK_INTERRUPT);
    return answer.value;
}

static void update_kernel(struct linux_host *host, const struct event *event)
{
    (void)host;
    (void)event;
}

static bool read_proc(struct linux_host *host, const char *path, struct buffer *text)
{
    struct answer answer;
    answers_take(&self_of(host)->answers, &answer, ASK_PROC, path);
    buffer_append(text, answer.bytes, answer.size);
    return !answer.status;
}

static void list_proc(struct linux_host *host, const char *path, id_list *ids)
{
    struct answer answer;
    answers_take(&self_of(host)->answers, &answer, ASK_PROC, path);
    for (struct cursor listed = cursor_over(answer.bytes, answer.size); listed.left;)
        array_push(ids, cursor_u32(&listed));
}

static void free_values(struct map *map)
{
    map_each (entry, map)
        free(entry->pointer);
    map_deinit(map);
}

static void destroy(struct host *host)
{
    struct replayed_host *self = self_of(linux_host_of(host));
    answers_deinit(&self->answers);
    close(self->root);
    map_each (entry, &self->binaries)
        close((int)entry->value - 1);
    map_deinit(&self->binaries);
    intern_deinit(&self->kernel_paths);
    free_values(&self->kernel_modules);
    free_values(&self->kernel_names);
}

void replayed_host_init(struct replayed_host *host)
{
    *host = (struct replayed_host){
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
        .root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC),
    };
}
