#include "track/windows/ngen/ngen_symbols.h"

#include "os/os.h"
#include "os/work_queue.h"
#include "symbol/pe/pe_symbols.h"
#include "symbol/pe/store/store.h"
#include "track/windows/ngen/createpdb.h"

struct ngen_queue {
    struct work_queue *thread;
    struct createpdb_schedule schedule;
};

/* The provider and the queue share it, as a sweep may close the image while ngen.exe runs. */
struct request {
    atomic_uint references;
    atomic_bool is_done; /* from then on, only the provider touches the next two */
    struct buffer pdb;
    struct error *error;
    struct module module;
    char *path; /* the module's */
    uint8_t word_size;
};

struct request_work {
    struct work work;
    struct request *request;
    struct createpdb_schedule *schedule;
};

struct ngen_symbols {
    struct symbol_provider provider;
    struct file_bundle bundle; /* holds the new PDB */
    struct symbol_search search;
    struct symbol_provider *inner;
    struct ngen_queue *queue;
    const struct module *module;
    uint8_t word_size;
    struct request *request; /* NULL unless ngen.exe was asked */
    bool is_ready;
};

static void release(struct request *request)
{
    if (!request || --request->references)
        return;
    buffer_deinit(&request->pdb);
    error_free(request->error);
    free(request->path);
    free(request);
}

static void serve(struct work *work)
{
    struct request_work *self = CONTAINER_OF(work, struct request_work, work);
    struct request *request = self->request;
    CLEANUP(native_image_deinit) struct native_image image;
    request->error = native_image_find(&request->module, request->word_size, &image)
                         ?: createpdb_run(&image, self->schedule, &request->pdb);
    request->is_done = true;
    release(request);
}

static void submit(struct ngen_symbols *self)
{
    struct request *request = self->request = heap_allocate(1, sizeof(*request));
    request->references = 2;
    request->word_size = self->word_size;
    request->path = heap_string(self->module->path);
    request->module = (struct module){
        .path = request->path, .build_id = self->module->build_id, .stamp = self->module->stamp};
    struct request_work *work = heap_allocate(1, sizeof(*work));
    *work = (struct request_work){{serve, .size = sizeof(*work)}, request, &self->queue->schedule};
    self->queue->schedule.deadline = self->search.deadline;
    self->queue->thread = self->queue->thread ?: work_queue_create();
    work_queue_add(self->queue->thread, &work->work);
}

static bool read_pdb(struct file_bundle *bundle, const char *name, size_t index,
                     struct buffer *bytes)
{
    struct buffer *pdb = &CONTAINER_OF(bundle, struct ngen_symbols, bundle)->request->pdb;
    /* The PDB is the first file that is asked for, and is checked by its id. */
    (void)name;
    if (index || !pdb->size)
        return false;
    buffer_append(bytes, pdb->bytes, pdb->size);
    buffer_deinit(pdb);
    return true;
}

static bool has_pdb_already(const struct ngen_symbols *self)
{
    CLEANUP(stored_file_deinit) struct stored_file found = {0};
    return store_find_pdb(self->module, &self->search, &found);
}

static bool get_ready(struct ngen_symbols *self)
{
    if (!self->request && has_pdb_already(self))
        return true;
    if (!self->request)
        submit(self);
    if (self->queue->schedule.sampling_end)
        work_queue_wait(self->queue->thread);
    if (!self->request->is_done)
        return false;
    if (self->request->error) {
        AUTO_FREE char *cause = error_flatten(self->request->error);
        log_warning(self->search.log, "cannot name the precompiled .NET code in %s: %s",
                    module_name(self->module), cause);
    }
    self->search.bundle = &self->bundle;
    return true;
}

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    struct ngen_symbols *self = CONTAINER_OF(provider, struct ngen_symbols, provider);
    self->is_ready = self->is_ready || get_ready(self);
    if (self->is_ready)
        self->inner->lookup(self->inner, offset, name);
    else
        *name = (struct frame_name){.cause = UNNAMED_PENDING};
}

static void destroy(struct symbol_provider *provider)
{
    struct ngen_symbols *self = CONTAINER_OF(provider, struct ngen_symbols, provider);
    self->inner->destroy(self->inner);
    release(self->request);
    free(self);
}

struct symbol_provider *ngen_symbols_create(struct ngen_queue *queue, const struct module *module,
                                            const struct pe_file *image,
                                            const struct symbol_search *search)
{
    if (!image || !module_is_ngen(module))
        return pe_symbols_create(module, image, search);
    struct ngen_symbols *self = heap_allocate(1, sizeof(*self));
    *self = (struct ngen_symbols){
        .provider = {.lookup = lookup, .destroy = destroy},
        .bundle = {.read = read_pdb, .origin = "as ngen.exe wrote it"},
        .search = *search,
        .queue = queue,
        .module = module,
        .word_size = image->word_size,
    };
    self->inner = pe_symbols_create(module, image, &self->search);
    return &self->provider;
}

struct ngen_queue *ngen_queue_create(void)
{
    return heap_allocate(1, sizeof(struct ngen_queue));
}

void ngen_queue_finish(struct ngen_queue *queue)
{
    queue->schedule.sampling_end = os_monotonic_time();
}

void ngen_queue_destroy(struct ngen_queue *queue)
{
    queue->schedule.is_cancelled = true;
    work_queue_destroy(queue->thread);
    free(queue);
}
