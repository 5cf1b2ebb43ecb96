/* Folded stacks, the text that flame graph tools read: `thread;outer;inner weight` on each line. */
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "base/tree_index.h"
#include "export/format.h"
#include "os/os.h"

/* A node of the call tree once more, but told apart by its text alone: functions of one name in
 * two modules read the same here. Number 0 is the root. */
struct path {
    uint32_t parent;
    uint32_t label;
};

struct line {
    const char *thread; /* interned, so equal names have one address */
    uint32_t path;
    uint64_t weight;
};

struct writer {
    struct intern_table labels;
    struct buffer scratch;
    ARRAY(struct path) paths;
    ARRAY(struct line) lines;
    ARRAY(uint32_t) steps; /* the labels of one line, leaf first */
};

static uint32_t add_label(struct writer *writer, const char *name, const char *mark)
{
    writer->scratch.size = 0;
    text_append_visible(&writer->scratch, *name ? name : "[unnamed]");
    buffer_append_text(&writer->scratch, mark);
    /* The format has no way to escape its separator. */
    for (char *at = buffer_string(&writer->scratch); (at = strchr(at, ';'));)
        *at = ':';
    return intern_bytes(&writer->labels, writer->scratch.bytes, writer->scratch.size);
}

enum mark {
    MARK_NONE,
    MARK_KERNEL,
    MARK_INLINED,
    MARK_JIT,
    MARK_COUNT,
};

static enum mark mark_of(const struct function *function, const struct call *call)
{
    if (function->module->kind == MODULE_KERNEL)
        return MARK_KERNEL;
    if (call->inlined)
        return MARK_INLINED;
    bool is_compiled = !(call->kinds & (1U << CODE_INTERPRETED | 1U << CODE_PRECOMPILED));
    return function->module->kind == MODULE_JIT && is_compiled ? MARK_JIT : MARK_NONE;
}

/* Returns the path of each call. The caller frees it. */
static uint32_t *add_paths(struct writer *writer, const struct profile *profile)
{
    static const char *const marks[MARK_COUNT] = {"", "_[k]", "_[i]", "_[j]"};
    CLEANUP(map_deinit) struct map branches = {0};
    AUTO_FREE uint32_t *labels =
        heap_allocate(profile->catalog.functions.count, MARK_COUNT * sizeof(*labels));
    uint32_t *paths = heap_allocate(profile->tree.calls.count, sizeof(*paths));
    array_push(&writer->paths, (struct path){0});
    for (uint32_t number = 1; number < profile->tree.calls.count; number++) {
        const struct call *call = &profile->tree.calls.items[number];
        const struct function *function = profile_function(profile, number);
        enum mark mark = mark_of(function, call);
        uint32_t *label = &labels[MARK_COUNT * (size_t)call->function + mark];
        if (!*label)
            *label = add_label(writer, function->name, marks[mark]);
        uint32_t parent = paths[call->parent];
        const struct path *next = &writer->paths.items[parent + 1];
        size_t count = writer->paths.count;
        bool is_next = parent + 1 < count && next->parent == parent && next->label == *label;
        paths[number] = tree_index_child(&branches, count, parent, *label, is_next);
        if (paths[number] == count)
            array_push(&writer->paths, (struct path){parent, *label});
    }
    return paths;
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *one = left;
    const struct line *other = right;
    return one->thread != other->thread ? strcmp(one->thread, other->thread)
                                        : COMPARE(one->path, other->path);
}

static void add_lines(struct writer *writer, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    AUTO_FREE uint32_t *paths = add_paths(writer, profile);
    AUTO_FREE uint32_t *labels = heap_allocate(recording->threads.count, sizeof(*labels));
    array_each (leaf, &profile->tree.leaves) {
        uint32_t *label = &labels[leaf->thread];
        if (!*label)
            *label = add_label(writer, recording->threads.items[leaf->thread].name, "");
        array_push(&writer->lines, (struct line){intern_get(&writer->labels, *label),
                                                 paths[leaf->call], leaf->cost.weight});
    }
    array_sort(&writer->lines, compare_lines);
}

static void write_line(struct writer *writer, const struct line *line, uint64_t weight,
                       struct buffer *text)
{
    const struct path *paths = writer->paths.items;
    buffer_append_text(text, line->thread);
    for (uint32_t path = line->path; path; path = paths[path].parent)
        array_push(&writer->steps, paths[path].label);
    while (writer->steps.count) {
        uint32_t label = writer->steps.items[--writer->steps.count];
        buffer_append_byte(text, ';');
        buffer_append_text(text, intern_get(&writer->labels, label));
    }
    buffer_append_byte(text, ' ');
    buffer_append_decimal(text, weight, 0);
    buffer_append_byte(text, '\n');
}

static struct error *write_profile(const struct export_source *source, struct export_stream *stream)
{
    const struct profile *profile = source->profile;
    struct writer writer = {0};
    add_lines(&writer, profile);
    /* Rounding the running sum, not each line, keeps the total right when samples weigh a fraction
     * of the period. */
    uint64_t period = metric_has(profile->metric, METRIC_IS_PERIODIC)
                          ? MAX(profile->recording->header.period, 1)
                      : metric_is_time(profile->metric) ? MICROSECOND
                                                        : 1;
    uint64_t sum = 0;
    uint64_t written = 0;
    for (size_t index = 0; index < writer.lines.count && export_stream_checkpoint(stream);
         index++) {
        const struct line *line = &writer.lines.items[index];
        sum += line->weight;
        if (index + 1 < writer.lines.count && compare_lines(line, line + 1) == 0)
            continue;
        uint64_t periods = sum / period + (sum % period >= period - period / 2);
        if (periods > written)
            write_line(&writer, line, periods - written, &stream->bytes);
        written = periods;
    }
    intern_deinit(&writer.labels);
    buffer_deinit(&writer.scratch);
    array_deinit(&writer.paths);
    array_deinit(&writer.lines);
    array_deinit(&writer.steps);
    return NULL;
}

const struct export_format export_folded = {
    .name = "folded",
    .help = "one line a stack, for flame graph tools",
    .needs.aggregation = AGGREGATE_BY_BOTH,
    .write = write_profile,
};
