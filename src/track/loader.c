#include "track/loader.h"

struct load_work {
    struct work work;
    struct load *load;
};

static void run(struct work *work)
{
    struct load *load = CONTAINER_OF(work, struct load_work, work)->load;
    load->read(load);
}

void loader_request(struct loader *loader, struct load *load)
{
    if (load->module->is_loading)
        return;
    load->module->is_loading = true;
    array_push(&loader->loads, load);
}

bool loader_start(struct loader *loader)
{
    bool has_requests = loader->started_count < loader->loads.count;
    while (loader->started_count < loader->loads.count) {
        struct load_work *work = heap_allocate(1, sizeof(*work));
        *work = (struct load_work){{.run = run, .size = sizeof(*work)},
                                   loader->loads.items[loader->started_count++]};
        loader->host->start_work(loader->host, &work->work);
    }
    return has_requests;
}

bool loader_finish(struct loader *loader, bool wait)
{
    loader_start(loader);
    if (loader->loads.count && !loader->host->finish_work(loader->host, wait))
        return false;
    array_each (load, &loader->loads) {
        (*load)->install(*load);
        (*load)->module->is_loading = false;
    }
    loader->loads.count = loader->started_count = 0;
    return true;
}

void loader_deinit(struct loader *loader)
{
    loader_finish(loader, true);
    array_deinit(&loader->loads);
}
