#include "answers.h"

#include <err.h>
#include <errno.h>

struct answer_queue {
    ARRAY(struct answer) items;
    size_t taken;
    uint64_t input; /* that they are for */
};

struct stated_bytes {
    uint32_t pid;
    uint64_t address;
    const char *path; /* NULL for memory */
    struct cursor bytes;
};

static void read_answer(struct answers *answers, struct codec *codec)
{
    uint32_t number = intern_string(&answers->questions, codec_text(codec, NULL));
    struct answer answer = {0};
    capture_code_answer(codec, &answer);
    if (!number)
        return;
    if (number > answers->queues.count)
        array_push(&answers->queues, (struct answer_queue){0});
    struct answer_queue *queue = &answers->queues.items[number - 1];
    if (queue->input != answers->input_count)
        queue->items.count = queue->taken = 0;
    queue->input = answers->input_count;
    array_push(&queue->items, answer);
}

bool answers_read(struct answers *answers, const char *tag, struct codec *codec)
{
    if (strcmp(tag, "answer") == 0) {
        read_answer(answers, codec);
        return true;
    }
    bool is_file = strcmp(tag, "file") == 0;
    if (!is_file && strcmp(tag, "memory") != 0)
        return false;
    struct stated_bytes stated = {.pid = (uint32_t)codec_number(codec, 0)};
    if (is_file)
        stated.path = codec_text(codec, NULL);
    else
        stated.address = codec_number(codec, 0);
    stated.bytes.next = codec_bytes(codec, NULL, &stated.bytes.left);
    array_push(&answers->stated, stated);
    return true;
}

bool answers_take(struct answers *answers, struct answer *answer, const char *question, ...)
{
    va_list arguments;
    va_start(arguments, question);
    AUTO_FREE char *text = heap_format_list(question, arguments);
    va_end(arguments);
    uint32_t number = intern_find(&answers->questions, text);
    struct answer_queue *queue = number ? &answers->queues.items[number - 1] : NULL;
    bool is_fresh =
        queue && queue->input == answers->input_count && queue->taken < queue->items.count;
    if (answers->is_strict && !is_fresh)
        errx(1, "for input %" PRIu64 ", the live collection did not ask: %s", answers->input_count,
             text);
    if (!queue) {
        *answer = (struct answer){.status = ESRCH};
        return false;
    }
    *answer = queue->items.items[is_fresh ? queue->taken++ : queue->items.count - 1];
    return true;
}

struct cursor answers_memory(const struct answers *answers, uint32_t pid, uint64_t address)
{
    for (size_t index = answers->stated.count; index--;) {
        struct stated_bytes stated = answers->stated.items[index];
        if (stated.pid == pid && !stated.path && address - stated.address < stated.bytes.left) {
            cursor_bytes(&stated.bytes, address - stated.address);
            return stated.bytes;
        }
    }
    return (struct cursor){.failed = true};
}

struct cursor answers_file(const struct answers *answers, uint32_t pid, const char *path)
{
    for (size_t index = answers->stated.count; index--;) {
        const struct stated_bytes *stated = &answers->stated.items[index];
        if (stated->pid == pid && stated->path && strcmp(stated->path, path) == 0)
            return stated->bytes;
    }
    return (struct cursor){.failed = true};
}

void answers_deinit(struct answers *answers)
{
    array_each (queue, &answers->queues)
        array_deinit(&queue->items);
    array_deinit(&answers->queues);
    array_deinit(&answers->stated);
    intern_deinit(&answers->questions);
}
