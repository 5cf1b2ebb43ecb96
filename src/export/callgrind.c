/* Callgrind's text format, for KCachegrind and callgrind_annotate: costs by line and by call. The
 * Valgrind manual has it as "Callgrind Format Specification". */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "export/format.h"
#include "export/line_costs.h"

enum name_kind {
    NAME_OBJECT,
    NAME_FILE,
    NAME_FUNCTION,
};

/* Where a function is said to lie: at its first line that has a file. */
struct position {
    uint32_t file;
    uint32_t line;
};

struct writer {
    const struct profile *profile;
    const struct line_costs *costs;
    struct buffer *text;
    struct map named; /* (name_kind, number) of the names that have been spelled out */
    struct position *positions;
};

/* Every name goes behind a number, so that none which itself begins like "(1)" is taken for one. */
static void write_name(struct writer *writer, const char *key, enum name_kind kind, uint32_t number,
                       const char *name)
{
    buffer_append_text(writer->text, key);
    buffer_append_text(writer->text, "=(");
    buffer_append_decimal(writer->text, (uint64_t)number + 1, 0);
    buffer_append_byte(writer->text, ')');
    if (!map_get(&writer->named, kind, number)) {
        map_put(&writer->named, kind, number, true);
        name = name && *name ? name : "???";
        /* Readers skip spaces here. */
        buffer_append_text(writer->text, *name == ' ' ? " \\x20" : " ");
        text_append_visible(writer->text, name + (*name == ' '));
    }
    buffer_append_byte(writer->text, '\n');
}

static void write_file(struct writer *writer, const char *key, uint32_t file)
{
    write_name(writer, key, NAME_FILE, file, intern_get(&writer->costs->files, file));
}

static void write_function(struct writer *writer, uint32_t number, bool is_callee)
{
    const struct catalog *catalog = &writer->profile->catalog;
    const struct function *function = &catalog->functions.items[number];
    write_name(writer, is_callee ? "cob" : "ob", NAME_OBJECT, catalog_module_of(catalog, number),
               function->module->path);
    write_file(writer, is_callee ? "cfi" : "fl", writer->positions[number].file);
    write_name(writer, is_callee ? "cfn" : "fn", NAME_FUNCTION, number, function->name);
}

static void write_cost(struct writer *writer, struct cost cost)
{
    buffer_append_byte(writer->text, ' ');
    buffer_append_decimal(writer->text, cost.weight, 0);
    if (metric_has(writer->profile->metric, METRIC_IS_SAMPLED)) {
        buffer_append_byte(writer->text, ' ');
        buffer_append_decimal(writer->text, cost.samples, 0);
    }
    buffer_append_byte(writer->text, '\n');
}

static void write_line(struct writer *writer, const struct line_cost *line)
{
    if (line->key.callee) {
        write_function(writer, line->key.callee, true);
        /* With a count of 0, callgrind_annotate would take the cost for the caller's own. */
        buffer_format(writer->text, "calls=%" PRIu64 " %" PRIu32 "\n", MAX(line->calls, 1),
                      writer->positions[line->key.callee].line);
    }
    buffer_append_decimal(writer->text, line->key.line, 0);
    write_cost(writer, line->cost);
}

static void write_lines(struct writer *writer, struct export_stream *stream)
{
    const struct line_cost *lines = writer->costs->lines.items;
    for (size_t index = writer->costs->lines.count; index-- > 0;) {
        if (lines[index].key.file)
            writer->positions[lines[index].key.function] =
                (struct position){lines[index].key.file, lines[index].key.line};
    }
    uint32_t file = 0;
    for (size_t index = 0; index < writer->costs->lines.count && export_stream_checkpoint(stream);
         index++) {
        struct line_key key = lines[index].key;
        if (!index || key.function != lines[index - 1].key.function) {
            buffer_append_byte(writer->text, '\n');
            write_function(writer, key.function, false);
            file = writer->positions[key.function].file;
        }
        if (key.file && key.file != file) {
            file = key.file;
            write_file(writer, "fi", file);
        }
        write_line(writer, &lines[index]);
    }
}

/* The name of an event is a letter, and then letters and digits: page-faults is PageFaults. */
static char *name_event(const char *counted)
{
    struct buffer name = {0};
    for (const char *at = counted; *at; at++) {
        bool begins_word = at == counted || !isalnum((unsigned char)at[-1]);
        if (isalpha((unsigned char)*at) || (name.size && isdigit((unsigned char)*at)))
            buffer_append_byte(&name, (uint8_t)(begins_word ? toupper((unsigned char)*at) : *at));
    }
    if (!name.size)
        buffer_append_text(&name, "Events");
    return buffer_string(&name);
}

static void write_header_line(struct buffer *text, const char *key, const char *value)
{
    buffer_format(text, "%s: ", key);
    text_append_visible(text, value);
    buffer_append_byte(text, '\n');
}

static void write_header(struct writer *writer, const struct export_source *source)
{
    struct buffer *text = writer->text;
    buffer_append_text(text, "# callgrind format\nversion: 1\n"
                             "creator: stackout " STACKOUT_VERSION "\n");
    write_header_line(text, "cmd", writer->profile->recording->header.target);
    CLEANUP(arena_deinit) struct arena storage = {0};
    AUTO_ARRAY export_facts facts =
        export_source_facts(source->profile->recording, source->profile, &storage);
    array_each (fact, &facts) {
        buffer_append_text(text, "desc: ");
        write_header_line(text, fact->label, fact->text);
    }
    const struct metric *metric = writer->profile->metric;
    bool is_time = metric_is_time(metric);
    AUTO_FREE char *event = is_time ? heap_string("Nanoseconds") : name_event(metric->name);
    AUTO_FREE char *description =
        is_time ? heap_format("%c%s (ns)", toupper((unsigned char)*metric->noun), metric->noun + 1)
                : heap_string(metric->noun);
    buffer_append_text(text, "positions: line\nevent: ");
    write_header_line(text, event, description);
    buffer_format(text, "events: %s%s\nsummary:", event,
                  metric_has(metric, METRIC_IS_SAMPLED) ? " Samples" : "");
    write_cost(writer, writer->profile->total);
}

static struct error *write_profile(const struct export_source *source, struct export_stream *stream)
{
    CLEANUP(export_stacks_deinit) struct export_stacks stacks;
    TRY(export_stacks_init(&stacks, source, EXPORT_FRAMES));
    CLEANUP(line_costs_deinit) struct line_costs costs;
    line_costs_init(&costs, &stacks);
    AUTO_FREE struct position *positions =
        heap_allocate(source->profile->catalog.functions.count, sizeof(*positions));
    struct writer writer = {source->profile, &costs, &stream->bytes, .positions = positions};
    write_header(&writer, source);
    write_lines(&writer, stream);
    buffer_append_text(writer.text, "\ntotals:");
    write_cost(&writer, writer.profile->total);
    map_deinit(&writer.named);
    return NULL;
}

const struct export_format export_callgrind = {
    .name = "callgrind",
    .help = "for KCachegrind and callgrind_annotate",
    .needs = {AGGREGATE_BY_STACK, .other_metrics = true, .skips_tree = true},
    .has_call_counts = true,
    .write = write_profile,
};
