#include "os/log_queue.h"

#include <string.h>

enum {
    MAX_BACKLOG = 256 << 10,
};

struct queued_message {
    struct work work;
    struct log *destination;
    enum log_level level;
    char text[];
};

static void deliver(struct work *work)
{
    struct queued_message *message = CONTAINER_OF(work, struct queued_message, work);
    message->destination->write(message->destination, message->level, message->text);
}

static void add(struct log_queue *self, struct log *destination, enum log_level level,
                const char *text)
{
    size_t size = sizeof(struct queued_message) + strlen(text) + 1;
    struct queued_message *message = heap_allocate(1, size);
    *message = (struct queued_message){{deliver, .size = size}, destination, level};
    memcpy(message->text, text, strlen(text) + 1);
    work_queue_add(self->queue, &message->work);
}

static void report_dropped(struct log_queue *self)
{
    size_t count = atomic_exchange(&self->dropped, 0);
    if (!count)
        return;
    AUTO_FREE char *text = heap_format(
        "%zu messages were dropped while the output was blocked; --view log has those of a "
        "recording",
        count);
    add(self, self->destination, LOG_LEVEL_WARNING, text);
}

static void write_log(struct log *log, enum log_level level, const char *message)
{
    struct log_queue *self = CONTAINER_OF(log, struct log_queue, log);
    if (work_queue_backlog(self->queue) > MAX_BACKLOG) {
        self->dropped++;
        return;
    }
    report_dropped(self);
    add(self, self->destination, level, message);
}

void log_queue_init(struct log_queue *self, struct log *destination)
{
    *self = (struct log_queue){{write_log}, destination, .queue = work_queue_create()};
}

void log_queue_deinit(struct log_queue *self)
{
    report_dropped(self);
    work_queue_destroy(self->queue);
    self->queue = NULL;
}

void log_queue_write_if_idle(struct log_queue *self, struct log *destination, const char *text)
{
    if (!work_queue_backlog(self->queue))
        add(self, destination, LOG_LEVEL_INFO, text);
}
