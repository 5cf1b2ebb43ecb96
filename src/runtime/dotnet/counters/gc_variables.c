#include "runtime/dotnet/counters/gc_variables.h"

#include "base/cursor.h"
#include "os/os.h"

/* last_recorded_gc_info, in words. */
enum {
    RECORD_INDEX = 0,
    RECORD_PAUSES = 5,
    RECORD_PERCENTAGE = 7,
    RECORD_GENERATIONS = 8,
    RECORD_HEAP_SIZE = 28,
    RECORD_FRAGMENTATION = 29,
    RECORD_TAIL = 30,
    /* The tail has the memory load, the generation, and two flags. In bytes: */
    TAIL_GENERATION = 4,
    TAIL_IS_COMPACTING = 5,
    TAIL_IS_CONCURRENT = 6,
    TAIL_SIZE = 8,
    /* recorded_generation_info: */
    GENERATION_SIZE_AFTER = 2,
    GENERATION_FRAGMENTATION_AFTER = 3,
    GENERATION_WORDS = 4,
    MAX_GENERATION = 2,
};

enum {
    /* In bytes from end_gc_time. In Microsoft's builds the others lie within 1,100. */
    MAX_DISTANCE = 4096,
    MAX_RECENT_TIMES = 64,
    MAX_GROWN_WORDS = 64,
    MAX_FIRST_WORDS = 1 << 16,
    CLOCK_TOLERANCE = 1000, /* microseconds */
};

static size_t record_size(size_t word_size)
{
    return RECORD_TAIL * word_size + TAIL_SIZE;
}

static uint64_t word_at(const uint8_t *bytes, size_t index, size_t word_size)
{
    struct cursor word = cursor_over(bytes + index * word_size, word_size);
    return cursor_unsigned(&word, word_size);
}

static bool is_sum(const uint8_t *bytes, size_t word_size, size_t field, size_t total)
{
    uint64_t sum = 0;
    for (size_t at = RECORD_GENERATIONS; at < RECORD_HEAP_SIZE; at += GENERATION_WORDS)
        sum += word_at(bytes, at + field, word_size);
    return sum == word_at(bytes, total, word_size);
}

static bool has_sums(const uint8_t *bytes, size_t word_size)
{
    return word_at(bytes, RECORD_HEAP_SIZE, word_size) &&
           is_sum(bytes, word_size, GENERATION_SIZE_AFTER, RECORD_HEAP_SIZE) &&
           is_sum(bytes, word_size, GENERATION_FRAGMENTATION_AFTER, RECORD_FRAGMENTATION);
}

/* The program allocates while a background collection adds up, so its sums may be off. */
static struct gc_record parse_record(const uint8_t *bytes, size_t word_size)
{
    const uint8_t *tail = bytes + RECORD_TAIL * word_size;
    struct gc_record record = {
        word_at(bytes, RECORD_INDEX, word_size),
        {word_at(bytes, RECORD_PAUSES, word_size), word_at(bytes, RECORD_PAUSES + 1, word_size)},
        .generation = tail[TAIL_GENERATION],
        .is_background = tail[TAIL_IS_CONCURRENT],
    };
    memcpy(&record.percentage, bytes + RECORD_PERCENTAGE * word_size, sizeof(record.percentage));
    record.is_whole = record.index && record.generation <= MAX_GENERATION &&
                      tail[TAIL_IS_COMPACTING] <= 1 && tail[TAIL_IS_CONCURRENT] <= 1 &&
                      record.percentage > 1e-20F && record.percentage <= 100 &&
                      (record.is_background || has_sums(bytes, word_size));
    return record;
}

bool gc_record_matches(const struct gc_record *record, struct gc_times times)
{
    if (!record->is_whole || times.end <= times.process_start)
        return false;
    double share = (double)times.total / (double)(times.end - times.process_start);
    float percentage = (float)(share * 100);
    return percentage >= record->percentage && percentage <= record->percentage;
}

static void find_records(struct gc_variables *self, const struct buffer *bytes)
{
    size_t word_size = self->process->word_size;
    const uint8_t *start = bytes->bytes;
    for (size_t at = 0; at + record_size(word_size) <= bytes->size; at += word_size) {
        bool is_new =
            self->record_count < GC_RECORD_COUNT && word_at(start + at, RECORD_INDEX, word_size) &&
            has_sums(start + at, word_size) && parse_record(start + at, word_size).is_whole;
        for (size_t index = 0; is_new && index < self->record_count; index++)
            is_new = self->records[index] != self->part.start + at;
        if (is_new)
            self->records[self->record_count++] = self->part.start + at;
    }
}

static uint64_t first_value(const struct gc_variables *self, uint64_t address)
{
    size_t count = array_count_up_to(&self->first_words, address);
    const struct gc_word *word = count ? &self->first_words.items[count - 1] : NULL;
    return word && word->address == address ? word->value : 0;
}

/* The words around one that may be end_gc_time, by what else each may be. */
struct neighbours {
    struct gc_word end;
    ARRAY(struct gc_word) grown;
    ARRAY(struct gc_word) fixed;
    ARRAY(struct gc_word) recent;
};

struct solution {
    struct gc_times addresses;
    uint64_t cost; /* the least is the likeliest */
};

struct search {
    const struct gc_variables *variables;
    const uint8_t *bytes;
    uint64_t now;
    struct gc_record records[GC_RECORD_COUNT];
    struct solution best;
};

static struct gc_word word_of(const struct search *search, uint64_t offset)
{
    return (struct gc_word){search->variables->part.start + offset,
                            word_at(search->bytes + offset, 0, sizeof(uint64_t))};
}

static bool is_recent(const struct search *search, struct gc_word word)
{
    return word.value <= search->now + CLOCK_TOLERANCE &&
           word.value + CLOCK_TOLERANCE >= search->variables->first_time;
}

static uint64_t distance(struct gc_word one, struct gc_word other)
{
    return MAX(one.address, other.address) - MIN(one.address, other.address);
}

static void list_neighbours(const struct search *search, uint64_t offset, struct neighbours *near)
{
    uint64_t limit = MIN(offset + MAX_DISTANCE, search->variables->part.size);
    for (uint64_t at = offset - MIN(offset, MAX_DISTANCE); at < limit; at += sizeof(uint64_t)) {
        struct gc_word word = word_of(search, at);
        uint64_t first = first_value(search->variables, word.address);
        if (!word.value || at == offset || word.value > search->now + CLOCK_TOLERANCE)
            continue;
        /* A process that had only begun to start has no start time among its first words. */
        if (word.value == first || (!first && is_recent(search, word)))
            array_push(&near->fixed, word);
        if (is_recent(search, word))
            array_push(&near->recent, word);
        else if (word.value > first && near->grown.count < MAX_GROWN_WORDS)
            array_push(&near->grown, word);
    }
}

/* The start of a background collection's pause is in no equation, and is taken to be the nearest
 * recent time. An exact one is preferred, since in an old process the percentage is too coarse to
 * tell the start of a pause from its end. */
static struct solution solve_suspended(const struct neighbours *near,
                                       const struct gc_record *record, struct gc_word start)
{
    struct solution best = {.cost = UINT64_MAX};
    array_each (word, &near->recent) {
        bool is_exact =
            !record->is_background && near->end.value - word->value == record->pauses[0];
        uint64_t cost = distance(*word, near->end) + (is_exact ? 0 : 4 * MAX_DISTANCE);
        if (cost < best.cost && word->value != start.value)
            best = (struct solution){{.suspended = word->address}, cost};
    }
    return best;
}

static void solve(struct search *search, const struct neighbours *near,
                  const struct gc_record *record)
{
    array_each (total, &near->grown) {
        array_each (start, &near->fixed) {
            struct gc_times times = {total->value, 0, near->end.value, start->value};
            if (total->value < record->pauses[0] || !gc_record_matches(record, times))
                continue;
            struct solution found = solve_suspended(near, record, *start);
            found.cost = saturating_add(found.cost,
                                        distance(*total, near->end) + distance(*start, near->end));
            found.addresses = (struct gc_times){total->address, found.addresses.suspended,
                                                near->end.address, start->address};
            if (found.cost < search->best.cost)
                search->best = found;
            break;
        }
    }
}

static struct gc_times find_times(const struct gc_variables *self, const struct buffer *bytes)
{
    struct search search = {self, bytes->bytes, live_now(self->process) / MICROSECOND,
                            .best.cost = UINT64_MAX};
    for (size_t index = 0; index < self->record_count; index++)
        search.records[index] = parse_record(
            search.bytes + (self->records[index] - self->part.start), self->process->word_size);
    size_t tried = 0;
    for (uint64_t at = 0; at < bytes->size && tried < MAX_RECENT_TIMES; at += sizeof(uint64_t)) {
        struct neighbours near = {.end = word_of(&search, at)};
        if (!is_recent(&search, near.end) || near.end.value == first_value(self, near.end.address))
            continue;
        tried++;
        list_neighbours(&search, at, &near);
        for (size_t index = 0; index < self->record_count; index++)
            solve(&search, &near, &search.records[index]);
        array_deinit(&near.grown);
        array_deinit(&near.fixed);
        array_deinit(&near.recent);
    }
    return search.best.addresses;
}

bool gc_variables_init(struct gc_variables *variables, struct live_process *process,
                       struct image_part part)
{
    *variables =
        (struct gc_variables){process, part, .first_time = live_now(process) / MICROSECOND};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    if (!image_part_read(process, part, &bytes))
        return false;
    find_records(variables, &bytes);
    for (size_t at = 0; at < bytes.size && variables->first_words.count < MAX_FIRST_WORDS;
         at += sizeof(uint64_t)) {
        uint64_t value = word_at(bytes.bytes + at, 0, sizeof(value));
        if (value && value <= variables->first_time + SECOND / MICROSECOND)
            array_push(&variables->first_words, (struct gc_word){part.start + at, value});
    }
    return true;
}

void gc_variables_deinit(struct gc_variables *variables)
{
    array_deinit(&variables->first_words);
}

void gc_variables_search(struct gc_variables *variables, struct gc_times *first)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    if (!image_part_read(variables->process, variables->part, &bytes))
        return;
    find_records(variables, &bytes);
    if (variables->times.total || !variables->record_count)
        return;
    struct gc_times at = variables->times = find_times(variables, &bytes);
    if (!at.total)
        return;
    *first =
        (struct gc_times){first_value(variables, at.total), first_value(variables, at.suspended),
                          first_value(variables, at.end), first_value(variables, at.process_start)};
    array_deinit(&variables->first_words);
}

static bool read_time(const struct gc_variables *self, uint64_t address, uint64_t *value)
{
    return !address || live_read(self->process, address, value, sizeof(*value));
}

/* The collector writes the total after the pause that it includes, so the total is read first. */
bool gc_variables_read(const struct gc_variables *variables, struct gc_reading *reading)
{
    *reading = (struct gc_reading){0};
    const struct gc_times *at = &variables->times;
    bool is_read = read_time(variables, at->total, &reading->times.total) &&
                   read_time(variables, at->suspended, &reading->times.suspended) &&
                   read_time(variables, at->end, &reading->times.end) &&
                   read_time(variables, at->process_start, &reading->times.process_start);
    size_t word_size = variables->process->word_size;
    for (size_t index = 0; is_read && index < variables->record_count; index++) {
        uint8_t bytes[RECORD_TAIL * sizeof(uint64_t) + TAIL_SIZE];
        is_read =
            live_read(variables->process, variables->records[index], bytes, record_size(word_size));
        if (is_read)
            reading->records[index] = parse_record(bytes, word_size);
    }
    return is_read;
}
