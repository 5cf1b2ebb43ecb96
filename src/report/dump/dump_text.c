#include <inttypes.h>

#include "base/text.h"
#include "os/os.h"
#include "report/dump/dump.h"
#include "report/findings/output.h"
#include "report/number.h"

#define MIN_SHOWN_WAIT (100 * MILLISECOND)

enum {
    WIDTH = 100,
    MAX_LISTED_THREADS = 5,
    MAX_LISTED_TARGETS = 3,
    MAX_LISTED_LOCKS = 5,
    MAX_NAME_COLUMNS = 56,
    MIN_FOLDED_REPEATS = 4,
    MAX_REPEATED_FRAMES = 16, /* in one turn of a recursion */
};

/* Writes the line, in which names from the target may stand, wrapped at spaces. It is left empty.
 */
static void end_line(const struct report *report, struct buffer *line, int indent, int next_indent)
{
    CLEANUP(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, buffer_string(line));
    for (const char *rest = buffer_string(&visible); *rest; indent = next_indent) {
        size_t size = text_fit(rest, (size_t)(WIDTH - indent));
        while (size && rest[size] && rest[size] != ' ')
            size--;
        size = size ?: strcspn(rest + 1, " ") + 1;
        buffer_format(report->text, "%*s%.*s\n", indent, "", (int)size, rest);
        rest += size + strspn(rest + size, " ");
    }
    line->size = 0;
}

static void append_thread(struct buffer *line, const struct thread *thread, bool with_process)
{
    buffer_format(line, "%s (tid %" PRIu32, *thread->name ? thread->name : thread->process_name,
                  thread->tid);
    if (with_process)
        buffer_format(line, ", pid %" PRIu32, thread->pid);
    buffer_append_byte(line, ')');
}

struct writer {
    const struct report *report;
    const struct dump *dump;
    struct buffer line;
    bool has_processes; /* more than one */
};

static void append_owner(struct writer *self, const struct wait_item *item)
{
    const struct thread *owner = dump_owner_of(self->dump, item);
    bool has_exited = item->key->flags & WAIT_OWNER_EXITED;
    if (owner) {
        buffer_append_text(&self->line, ", held by ");
        append_thread(&self->line, owner,
                      self->has_processes ||
                          owner->pid != waits_thread(self->dump->states, item->key->thread)->pid);
    }
    if (has_exited)
        buffer_append_text(&self->line, owner ? ", which has exited" : ", whose owner has exited");
}

static void write_heading(struct writer *self)
{
    const struct dump *dump = self->dump;
    buffer_format(&self->line, "%s at %s", dump->states->profile->recording->header.target,
                  number_date(dump->wall_time).text);
    end_line(self->report, &self->line, 0, 2);
    dump_append_counts(&self->line, dump);
    end_line(self->report, &self->line, 0, 2);
}

static void write_findings(struct writer *self)
{
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, self->report->query);
    if (findings.all.count)
        buffer_append_byte(self->report->text, '\n');
    findings_append_text(&findings, WIDTH, false, self->report->text);
}

static void write_cycle(struct writer *self, const wait_list *cycle)
{
    const struct waits *states = self->dump->states;
    buffer_format(self->report->text, "\nDeadlock of %zu thread%s:\n", cycle->count,
                  cycle->count == 1 ? "" : "s");
    array_each (member, cycle) {
        const struct wait_item *item = *member;
        append_thread(&self->line, waits_thread(states, item->key->thread), self->has_processes);
        buffer_format(&self->line, " in %s waits for %s",
                      waits_function(states, item->place.function)->name,
                      waits_target(states, item) ?: "a lock");
        append_owner(self, item);
        end_line(self->report, &self->line, 2, 6);
    }
}

/* Such as "45.2 s" or "3 h 12 min", rounded down. */
static void append_length(struct buffer *line, uint64_t length)
{
    uint64_t minutes = length / (60 * SECOND);
    if (minutes >= 48 * 60ULL)
        buffer_format(line, "%" PRIu64 " days", minutes / 60 / 24);
    else if (minutes >= 60)
        buffer_format(line, "%" PRIu64 " h %" PRIu64 " min", minutes / 60, minutes % 60);
    else if (minutes >= 2)
        buffer_format(line, "%" PRIu64 " min", minutes);
    else
        buffer_format(line, "%" PRIu64 ".%" PRIu64 " s", (uint64_t)(length / SECOND),
                      (uint64_t)(length % SECOND / (SECOND / 10)));
}

static void append_targets(struct writer *self, const struct dump_group *group)
{
    CLEANUP(map_deinit) struct map seen = {0};
    for (size_t index = 0; index < group->count && !group->threads->item->lock; index++) {
        uint32_t object = group->threads[index].item->attributes->object;
        if (!object || map_get(&seen, object, 0))
            continue;
        map_put(&seen, object, 0, true);
        if (seen.count <= MAX_LISTED_TARGETS)
            buffer_format(&self->line, "%s%s", seen.count == 1 ? " (" : ", ",
                          waits_text(self->dump->states, object));
    }
    if (seen.count > MAX_LISTED_TARGETS)
        buffer_format(&self->line, " and %zu more", seen.count - MAX_LISTED_TARGETS);
    if (seen.count)
        buffer_append_byte(&self->line, ')');
}

static void write_state(struct writer *self, const struct dump_group *group)
{
    const struct dump_thread *first = group->threads;
    if (group->count > 1)
        buffer_format(&self->line, "%s threads", number_count(group->count).text);
    else
        append_thread(&self->line, first->thread, self->has_processes);
    buffer_append_text(&self->line, ": ");
    dump_append_state(&self->line, self->dump, first);
    append_targets(self, group);
    append_owner(self, first->item);
    if (first->item->key->flags & WAIT_IS_UNINTERRUPTIBLE)
        buffer_append_text(&self->line, ", uninterruptibly");
    if (group->longest >= MIN_SHOWN_WAIT) {
        bool is_alike = group->shortest >= group->longest - group->longest / 10;
        buffer_append_text(&self->line, is_alike ? ", for " : ", for up to ");
        append_length(&self->line, is_alike ? group->shortest : group->longest);
    }
    if (first->item->key->flags & WAIT_PEER_WAITS)
        buffer_append_text(&self->line, ", while a client waits");
    end_line(self->report, &self->line, 0, 2);
}

static void write_members(struct writer *self, const struct dump_group *group)
{
    size_t shown = group->count > MAX_LISTED_THREADS ? MAX_LISTED_THREADS - 1 : group->count;
    for (size_t index = 0; index < shown && group->count > 1; index++) {
        buffer_append_text(&self->line, index ? ", " : "");
        append_thread(&self->line, group->threads[index].thread, self->has_processes);
    }
    if (shown < group->count)
        buffer_format(&self->line, " and %s more", number_count(group->count - shown).text);
    end_line(self->report, &self->line, 2, 2);
}

static void write_held_locks(struct writer *self, const struct dump_thread *thread)
{
    CLEANUP(map_deinit) struct map counts = {0};
    array_each (waiter, &thread->waiters)
        map_put(&counts, (*waiter)->lock, 0, map_get(&counts, (*waiter)->lock, 0) + 1);
    size_t shown = 0, locks = counts.count;
    array_each (waiter, &thread->waiters) {
        uint64_t count = map_get(&counts, (*waiter)->lock, 0);
        if (!count || shown == MAX_LISTED_LOCKS)
            continue;
        shown++;
        map_remove(&counts, (*waiter)->lock, 0);
        buffer_format(&self->line, "holds %s, for which %s thread%s",
                      waits_target(self->dump->states, *waiter) ?: "a lock",
                      number_count(count).text, count == 1 ? " waits" : "s wait");
        end_line(self->report, &self->line, 2, 6);
    }
    if (shown < locks)
        buffer_format(self->report->text, "  and %s more\n", number_count(locks - shown).text);
}

static void write_frame(struct writer *self, const struct dump_frame *frame)
{
    struct buffer *text = self->report->text;
    const struct location *location = frame->location;
    buffer_append_text(text, "    ");
    size_t start = text->size;
    text_append_visible(text, frame->function->name);
    size_t width = text_width(buffer_string(text) + start);
    if (location && (*location->file || frame->function->module->name)) {
        buffer_format(text, "%*s", (int)(MAX_NAME_COLUMNS - MIN(width, MAX_NAME_COLUMNS) + 2), "");
        text_append_visible(text, *location->file
                                      ? module_name(&(struct module){.path = location->file})
                                      : frame->function->module->name);
    }
    if (location && *location->file && location->line)
        buffer_format(text, ":%" PRIu32, location->line);
    buffer_append_byte(text, '\n');
}

static bool is_same(const struct dump_frame *one, const struct dump_frame *other)
{
    return one->number == other->number && (one->location ? one->location->line : 0) ==
                                               (other->location ? other->location->line : 0);
}

/* How often the `period` frames from the first come in a row. */
static size_t count_repeats(const struct dump_frame *frames, size_t count, size_t period)
{
    size_t end = period;
    while (end < count && is_same(&frames[end], &frames[end - period]))
        end++;
    return MIN(end, count) / period;
}

static void write_stack(struct writer *self, const struct wait_item *item)
{
    AUTO_ARRAY dump_frames frames = dump_frames_of(self->dump, item);
    for (size_t at = 0; at < frames.count;) {
        size_t period = 0, repeats = 0;
        while (repeats < MIN_FOLDED_REPEATS && ++period <= MAX_REPEATED_FRAMES)
            repeats = count_repeats(frames.items + at, frames.count - at, period);
        if (repeats < MIN_FOLDED_REPEATS)
            period = repeats = 1;
        for (size_t index = 0; index < period; index++)
            write_frame(self, &frames.items[at + index]);
        if (repeats > 1 && period == 1)
            buffer_format(self->report->text, "    [the frame above, %s more times]\n",
                          number_count(repeats - 1).text);
        else if (repeats > 1)
            buffer_format(self->report->text, "    [the %zu frames above, %s more times]\n", period,
                          number_count(repeats - 1).text);
        at += period * repeats;
    }
    if (item->key->end != STACK_WHOLE)
        buffer_format(self->report->text, "    [%s: %s]\n", frames.count ? "cut" : "no stack",
                      stack_end_text(item->key->end));
}

void dump_write_text(const struct report *report)
{
    CLEANUP(dump_deinit) struct dump dump;
    dump_init(&dump, report->query);
    struct writer writer = {report, &dump, .has_processes = dump.process_count > 1};
    write_heading(&writer);
    write_findings(&writer);
    array_each (cycle, &dump.cycles)
        write_cycle(&writer, cycle);
    array_each (group, &dump.groups) {
        buffer_append_byte(report->text, '\n');
        write_state(&writer, group);
        write_members(&writer, group);
        write_held_locks(&writer, group->threads);
        write_stack(&writer, group->threads->item);
    }
    buffer_deinit(&writer.line);
}
