#include "runtime/code_names.h"

#include <string.h>

#include "os/os.h"

#define ALIVE UINT64_MAX
#define CHURN_MEMORY (10 * SECOND)
#define QUESTION_SPAN (20 * MILLISECOND)
#define SETTLING_INTERVAL (250 * MILLISECOND)
#define SAMPLE_DISORDER (100 * MILLISECOND)
#define MAX_DELIVERY (5 * SECOND) /* of a sample, by any engine */

enum {
    ZONE_BITS = 12,
    NEIGHBOURHOOD = 1024,
    MAX_CODE = 4 << 20,
    MAX_IN_A_ZONE = 1024,
    MAX_ENTRIES = 4 << 20,
    MAX_QUESTIONS = 1 << 18,
    FREE_STEPS = 16 << 20,
    STEPS_A_ZONE = 16,
    STEPS_AN_ANNOUNCEMENT = 4 * MAX_IN_A_ZONE,
};

/* One piece of code under one name. It is freed with the last zone that lists it. */
struct life {
    uint64_t start;
    uint64_t token; /* 0 until it is sampled */
    uint64_t born;  /* as it was announced */
    uint64_t since;
    uint64_t until;
    uint32_t size;
    uint32_t missed_by; /* the last sweep, if that found it outside executable memory, or else 0 */
    uint16_t zone_count;
    uint8_t kind;
    bool is_module_a_script;
    char texts[]; /* the function, and then the module */
};

typedef ARRAY(struct life *) zone;

/* Which name an address had, all through the samples between two times. */
struct question {
    uint64_t address;
    uint64_t start;
    uint64_t first;
    uint64_t last;
    uint64_t token;
};

static zone *zone_at(struct code_names *names, uint64_t number)
{
    zone *found = map_get_pointer(&names->zones, number, 0);
    if (!found) {
        found = heap_allocate(1, sizeof(*found));
        map_put_pointer(&names->zones, number, 0, found);
    }
    return found;
}

static const char *module_of(const struct life *life)
{
    return life->texts + strlen(life->texts) + 1;
}

/* Whether no sample, past or future, can get its name any more. */
static bool is_obsolete(const struct code_names *names, const struct life *life)
{
    return life->until <= MIN(names->oldest_sample, names->oldest_unexamined ?: UINT64_MAX);
}

/* For a zone that no longer lists it. */
static void release(struct code_names *names, struct life *life)
{
    if (life->until != ALIVE)
        names->forgotten_until = MAX(names->forgotten_until, life->until);
    names->size--;
    if (--life->zone_count)
        return;
    names->life_count--;
    free(life);
}

static void enlist(struct code_names *names, zone *lives, struct life *life)
{
    size_t kept = 0;
    bool needs_room = lives->count >= MAX_IN_A_ZONE;
    array_each (other, lives) {
        if ((*other)->until == ALIVE || (!is_obsolete(names, *other) && !needs_room)) {
            lives->items[kept++] = *other;
        } else {
            release(names, *other);
            needs_room = false;
        }
    }
    lives->count = kept;
    if (kept < MAX_IN_A_ZONE) {
        array_push(lives, life);
        life->zone_count++;
        names->size++;
    }
}

static void insert(struct code_names *names, struct announcement code, uint64_t since,
                   uint64_t until)
{
    size_t function_size = strlen(code.function) + 1;
    size_t module_size = strlen(code.module ?: "") + 1;
    struct life *life = heap_allocate(1, sizeof(*life) + function_size + module_size);
    *life = (struct life){.start = code.start,
                          .born = code.latest,
                          .since = since,
                          .until = until,
                          .size = (uint32_t)(code.end - code.start),
                          .kind = (uint8_t)code.kind,
                          .is_module_a_script = code.is_module_a_script};
    memcpy(life->texts, code.function, function_size);
    memcpy(life->texts + function_size, code.module ?: "", module_size);
    for (uint64_t at = code.start >> ZONE_BITS; at <= (code.end - 1) >> ZONE_BITS; at++)
        enlist(names, zone_at(names, at), life);
    if (life->zone_count)
        names->life_count++;
    else
        free(life);
}

typedef ARRAY(struct life *) life_list;

/* One may be listed several times. False if the announcement is to be ignored. */
static bool find_overlaps(struct code_names *names, struct announcement code, life_list *found)
{
    names->is_overwhelmed |=
        names->size + names->zones.count > MAX_ENTRIES || names->excess_steps > FREE_STEPS;
    if (code.end <= code.start || code.end - code.start > MAX_CODE || names->is_overwhelmed)
        return false;
    names->excess_steps -= MIN(names->excess_steps, STEPS_AN_ANNOUNCEMENT);
    for (uint64_t at = code.start >> ZONE_BITS; at <= (code.end - 1) >> ZONE_BITS; at++) {
        names->excess_steps += STEPS_A_ZONE + zone_at(names, at)->count;
        array_each (life, zone_at(names, at)) {
            if ((*life)->start < code.end && code.start < (*life)->start + (*life)->size)
                array_push(found, *life);
        }
    }
    return true;
}

static bool is_same(const struct life *life, struct announcement code)
{
    return life->until == ALIVE && life->start == code.start &&
           strcmp(life->texts, code.function) == 0;
}

void code_names_add(struct code_names *names, struct announcement loaded)
{
    AUTO_ARRAY life_list others = {0};
    if (!find_overlaps(names, loaded, &others))
        return;
    uint64_t since = MIN(loaded.latest, names->forgotten_until);
    uint64_t until = ALIVE;
    array_each (other, &others) {
        /* Code that generic methods share is announced under each of their names. */
        if (!loaded.latest || (is_same(*other, loaded) && (*other)->kind == loaded.kind &&
                               (*other)->size == loaded.end - loaded.start &&
                               strcmp(module_of(*other), loaded.module ?: "") == 0))
            return;
    }
    array_each (other, &others) {
        /* The announcements of different threads come in any order. */
        if ((*other)->born > loaded.latest) {
            until = MIN(until, (*other)->born);
            continue;
        }
        if ((*other)->until > loaded.earliest) {
            (*other)->until = loaded.earliest;
            since = names->last_reuse = loaded.latest;
        }
        since = MAX(since, (*other)->until);
    }
    insert(names, loaded, since, until);
}

void code_names_remove(struct code_names *names, struct announcement freed)
{
    AUTO_ARRAY life_list others = {0};
    if (!find_overlaps(names, freed, &others))
        return;
    names->last_reuse = MAX(names->last_reuse, freed.latest);
    array_each (other, &others) {
        if (is_same(*other, freed)) {
            (*other)->until = freed.earliest;
            return;
        }
    }
    /* It may have gone before the rundown, which has listed what took its place. */
    array_each (other, &others) {
        if (!(*other)->born)
            (*other)->since = MAX((*other)->since, freed.latest);
    }
}

void code_names_reach(struct code_names *names, uint64_t time)
{
    names->oldest_sample = MAX(names->oldest_sample, time - MIN(time, SAMPLE_DISORDER));
}

void code_names_reach_present(struct code_names *names)
{
    uint64_t now = host_now(names->host);
    code_names_reach(names, now - MIN(now, MAX_DELIVERY));
}

bool code_names_need_sweep(const struct code_names *names)
{
    return sweep_is_due(&names->sweeps, names->life_count, host_now(names->host));
}

/* A list of mappings that is read while they change may lack some. So it takes two sweeps. */
static bool is_gone(struct code_names *names, struct life *life,
                    const struct address_space *executable)
{
    if (!executable || address_space_find(executable, life->start) ||
        address_space_find(executable, life->start + life->size - 1)) {
        life->missed_by = 0;
        return false;
    }
    life->missed_by = life->missed_by ?: names->sweep_count;
    return life->missed_by != names->sweep_count;
}

void code_names_sweep(struct code_names *names, const struct address_space *executable)
{
    uint64_t now = host_now(names->host);
    size_t alive_count = 0;
    size_t doomed_count = 0;
    names->sweep_count++;
    CLEANUP(map_deinit) struct map all = names->zones;
    names->zones = (struct map){0};
    map_each (entry, &all) {
        zone *lives = entry->pointer;
        size_t kept = 0;
        array_each (item, lives) {
            struct life *life = *item;
            bool is_dropped = is_gone(names, life, executable);
            if (is_dropped)
                life->until = MIN(life->until, now);
            if (is_dropped || is_obsolete(names, life)) {
                release(names, life);
                continue;
            }
            lives->items[kept++] = life;
            if (entry->first == life->start >> ZONE_BITS)
                ++*(life->until == ALIVE && !life->missed_by ? &alive_count : &doomed_count);
        }
        lives->count = kept;
        if (kept) {
            map_put_pointer(&names->zones, entry->first, 0, lives);
        } else {
            array_deinit(lives);
            free(lives);
        }
    }
    sweep_note_done(&names->sweeps, alive_count, now);
    names->sweeps.due_at_count += doomed_count;
}

bool code_names_are_churning(const struct code_names *names, uint64_t time)
{
    return names->last_reuse && time < names->last_reuse + CHURN_MEMORY;
}

static struct life *find(const struct code_names *names, struct question question)
{
    /* An announcement that we ignored may have replaced any name. */
    if (names->is_overwhelmed)
        return NULL;
    const zone *lives = map_get_pointer(&names->zones, question.address >> ZONE_BITS, 0);
    for (size_t index = lives ? lives->count : 0; index--;) {
        struct life *life = lives->items[index];
        if (question.address - life->start < life->size && life->since <= question.first &&
            question.last < life->until)
            return life;
    }
    return NULL;
}

bool code_names_cover(const struct code_names *names, uint64_t address, uint64_t time)
{
    return find(names, (struct question){address, .first = time, .last = time});
}

/* The name points into `location`. Without a life it is only the address. */
static struct frame_name name_of(const struct life *life, uint64_t start, struct location *location)
{
    if (!life)
        return (struct frame_name){.cause = UNNAMED_JIT, .start = start};
    const char *module = module_of(life);
    *location = (struct location){life->texts, life->is_module_a_script ? module : "", 0, module};
    return (struct frame_name){location, 1, .kind = life->kind};
}

static uint64_t token_of(struct code_names *names, struct life *life, uint64_t start)
{
    if (life && jit_symbols_is_current(names->symbols, life->token))
        return life->token;
    struct location location;
    struct frame_name name = name_of(life, start, &location);
    uint64_t token = jit_symbols_add(names->symbols, &name);
    if (life)
        life->token = token;
    return token;
}

static void note_unexamined(struct code_names *names, uint64_t time)
{
    names->oldest_unexamined = MIN(names->oldest_unexamined ?: UINT64_MAX, time);
}

uint64_t code_names_token(struct code_names *names, uint64_t address, uint64_t start, uint64_t time)
{
    struct question asked = {address, start, time, time, 0};
    struct life *life = find(names, asked);
    /* Code that has lasted is taken to last for another moment. */
    bool is_new = !life || time < MAX(life->born, names->known_from) + CHURN_MEMORY;
    bool is_fleeting = names->is_behind || (is_new && code_names_are_churning(names, time));
    if (life && (!is_fleeting || (time <= names->known_until && time >= life->born)))
        return token_of(names, life, start);
    note_unexamined(names, time);
    uint64_t number = map_get(&names->open_questions, address, 0);
    struct question *open = number ? &names->questions.items[number - 1] : NULL;
    if (open && jit_symbols_is_current(names->symbols, open->token) &&
        (!is_fleeting || time < open->first + QUESTION_SPAN)) {
        open->first = MIN(open->first, time);
        open->last = MAX(open->last, time);
        return open->token;
    }
    if (names->questions.count >= MAX_QUESTIONS)
        return token_of(names, NULL, start);
    asked.token = jit_symbols_reserve(names->symbols);
    array_push(&names->questions, asked);
    map_put(&names->open_questions, address, 0, names->questions.count);
    return asked.token;
}

static bool has_seen_reuse(const struct code_names *names, struct question question)
{
    const zone *lives = map_get_pointer(&names->zones, question.address >> ZONE_BITS, 0);
    for (size_t index = lives ? lives->count : 0; index--;) {
        const struct life *life = lives->items[index];
        if (life->until != ALIVE && life->start < question.address + NEIGHBOURHOOD &&
            question.address < life->start + life->size + NEIGHBOURHOOD)
            return true;
    }
    return question.first < names->forgotten_until;
}

/* False if it cannot be told yet. */
static bool answer(struct code_names *names, struct question question, bool is_last)
{
    if (!is_last && question.last > names->known_until) {
        note_unexamined(names, question.last);
        return false;
    }
    const struct life *life = find(names, question);
    if (!life && !is_last)
        return false;
    /* Other code may have been there before we listened. */
    if (life && question.first < MAX(names->known_from, life->born) &&
        has_seen_reuse(names, question))
        life = NULL;
    struct location location;
    struct frame_name name = name_of(life, question.start, &location);
    jit_symbols_fill(names->symbols, question.token, &name);
    return true;
}

void code_names_settle(struct code_names *names, bool is_last)
{
    uint64_t now = host_now(names->host);
    if (!is_last && now < names->next_settling)
        return;
    names->next_settling = now + SETTLING_INTERVAL + names->questions.count * 10 * MICROSECOND;
    map_deinit(&names->open_questions);
    names->oldest_unexamined = 0;
    size_t kept = 0;
    array_each (question, &names->questions) {
        if (!jit_symbols_holds(names->symbols, question->token) ||
            answer(names, *question, is_last))
            continue;
        names->questions.items[kept++] = *question;
        map_put(&names->open_questions, question->address, 0, kept);
    }
    names->questions.count = kept;
}

void code_names_deinit(struct code_names *names)
{
    map_each (entry, &names->zones) {
        zone *lives = entry->pointer;
        array_each (life, lives)
            release(names, *life);
        array_deinit(lives);
        free(lives);
    }
    map_deinit(&names->zones);
    array_deinit(&names->questions);
    map_deinit(&names->open_questions);
}
