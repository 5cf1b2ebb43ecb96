#include "runtime/code_names.h"

#include "os/os.h"

#define ALIVE UINT64_MAX
#define CHURN_MEMORY (10 * SECOND)
#define QUESTION_SPAN (20 * MILLISECOND)
#define SETTLING_INTERVAL (250 * MILLISECOND)

enum {
    ZONE_BITS = 10,
    LARGEST_CODE = 4 << 20,
    MOST_IN_A_ZONE = 1024,
    MOST_ENTRIES = 4 << 20,
    MOST_QUESTIONS = 1 << 18,
    FREE_STEPS = 16 << 20,
    STEPS_A_ZONE = 16,
    STEPS_AN_ANNOUNCEMENT = 4 * MOST_IN_A_ZONE,
};

struct life {
    uint64_t start;
    uint64_t end;
    uint64_t token;
    uint64_t born; /* as it was announced */
    uint64_t since;
    uint64_t until;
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
        found = arena_allocate(&names->storage, sizeof(*found));
        map_put_pointer(&names->zones, number, 0, found);
    }
    return found;
}

static void enlist(struct code_names *names, zone *lives, struct life *life, uint64_t now)
{
    size_t kept = 0;
    bool needs_room = lives->count >= MOST_IN_A_ZONE;
    array_each (other, lives) {
        uint64_t until = (*other)->until;
        if (until == ALIVE || (until && until + CHURN_MEMORY > now && !needs_room))
            lives->items[kept++] = *other;
        else
            needs_room = false;
    }
    names->size -= lives->count - kept;
    lives->count = kept;
    if (kept < MOST_IN_A_ZONE) {
        array_push(lives, life);
        names->size++;
    }
}

static void insert(struct code_names *names, struct life life, uint64_t now)
{
    struct life *kept = arena_copy(&names->storage, &life, sizeof(life));
    for (uint64_t at = life.start >> ZONE_BITS; at <= (life.end - 1) >> ZONE_BITS; at++)
        enlist(names, zone_at(names, at), kept, now);
}

typedef ARRAY(struct life *) life_list;

/* One may be listed several times. False if the announcement is to be ignored. */
static bool find_overlaps(struct code_names *names, struct announcement code, life_list *found)
{
    names->is_overwhelmed |=
        names->size + names->zones.count > MOST_ENTRIES || names->excess_steps > FREE_STEPS;
    if (code.end <= code.start || code.end - code.start > LARGEST_CODE || names->is_overwhelmed)
        return false;
    names->excess_steps -= LESSER(names->excess_steps, STEPS_AN_ANNOUNCEMENT);
    for (uint64_t at = code.start >> ZONE_BITS; at <= (code.end - 1) >> ZONE_BITS; at++) {
        names->excess_steps += STEPS_A_ZONE + zone_at(names, at)->count;
        array_each (life, zone_at(names, at)) {
            if ((*life)->start < code.end && code.start < (*life)->end)
                array_push(found, *life);
        }
    }
    return true;
}

static bool is_same(const struct life *life, struct announcement code)
{
    return life->until == ALIVE && life->start == code.start && life->token == code.token;
}

void code_names_add(struct code_names *names, struct announcement loaded)
{
    AUTO_ARRAY life_list others = {0};
    if (!find_overlaps(names, loaded, &others))
        return;
    struct life life = {loaded.start, loaded.end, loaded.token, loaded.latest, 0, ALIVE};
    array_each (other, &others) {
        /* Code that generic methods share is announced under each of their names. */
        if (!loaded.latest || is_same(*other, loaded))
            return;
    }
    array_each (other, &others) {
        /* The announcements of different threads come in any order. */
        if ((*other)->born > loaded.latest) {
            life.until = LESSER(life.until, (*other)->born);
            continue;
        }
        if ((*other)->until > loaded.earliest) {
            (*other)->until = loaded.earliest;
            life.since = names->last_reuse = loaded.latest;
        }
        life.since = GREATER(life.since, (*other)->until);
    }
    insert(names, life, loaded.latest);
}

void code_names_remove(struct code_names *names, struct announcement freed)
{
    AUTO_ARRAY life_list others = {0};
    if (!find_overlaps(names, freed, &others))
        return;
    names->last_reuse = GREATER(names->last_reuse, freed.latest);
    array_each (other, &others) {
        if (is_same(*other, freed)) {
            (*other)->until = freed.earliest;
            return;
        }
    }
    /* It may have gone before the rundown, which has listed what took its place. */
    array_each (other, &others) {
        if (!(*other)->born)
            (*other)->since = GREATER((*other)->since, freed.latest);
    }
}

bool code_names_are_churning(const struct code_names *names, uint64_t time)
{
    return names->last_reuse && time < names->last_reuse + CHURN_MEMORY;
}

static const struct life *find(const struct code_names *names, struct question question)
{
    /* An announcement that we ignored may have replaced any name. */
    if (names->is_overwhelmed)
        return NULL;
    const zone *lives = map_get_pointer(&names->zones, question.address >> ZONE_BITS, 0);
    for (size_t index = lives ? lives->count : 0; index--;) {
        const struct life *life = lives->items[index];
        if (question.address >= life->start && question.address < life->end &&
            life->since <= question.first && question.last < life->until)
            return life;
    }
    return NULL;
}

static uint64_t nameless_token(struct code_names *names, uint64_t address)
{
    return name_book_add(names->book, &(struct frame_name){.cause = UNNAMED_JIT, .start = address});
}

uint64_t code_names_token(struct code_names *names, uint64_t address, uint64_t start, uint64_t time)
{
    struct question asked = {address, start, time, time, 0};
    const struct life *life = find(names, asked);
    /* Code that has lasted is taken to last for another moment. */
    bool is_new = !life || time < GREATER(life->born, names->known_from) + CHURN_MEMORY;
    bool is_fleeting = names->is_behind || (is_new && code_names_are_churning(names, time));
    if (life && (!is_fleeting || (time <= names->known_until && time >= life->born)))
        return life->token;
    uint64_t number = map_get(&names->open_questions, address, 0);
    struct question *open = number ? &names->questions.items[number - 1] : NULL;
    if (open && (!is_fleeting || time < open->first + QUESTION_SPAN)) {
        open->first = LESSER(open->first, time);
        open->last = GREATER(open->last, time);
        return open->token;
    }
    if (names->questions.count >= MOST_QUESTIONS)
        return nameless_token(names, start);
    asked.token = name_book_reserve(names->book);
    array_push(&names->questions, asked);
    map_put(&names->open_questions, address, 0, names->questions.count);
    return asked.token;
}

static bool has_seen_reuse(struct code_names *names, uint64_t address)
{
    array_each (life, zone_at(names, address >> ZONE_BITS)) {
        if ((*life)->until != ALIVE)
            return true;
    }
    return false;
}

/* 0 if it cannot be told yet. */
static uint64_t answer(struct code_names *names, struct question question, bool is_last)
{
    const struct life *life =
        is_last || question.last <= names->known_until ? find(names, question) : NULL;
    /* Other code may have been there before we listened. */
    if (life && question.first < GREATER(names->known_from, life->born) &&
        has_seen_reuse(names, question.address))
        return nameless_token(names, question.start);
    if (life)
        return life->token;
    return is_last ? nameless_token(names, question.start) : 0;
}

void code_names_settle(struct code_names *names, bool is_last)
{
    uint64_t now = os_monotonic_time();
    if (!is_last && now < names->next_settling)
        return;
    names->next_settling = now + SETTLING_INTERVAL + names->questions.count * 10 * MICROSECOND;
    map_deinit(&names->open_questions);
    size_t kept = 0;
    array_each (question, &names->questions) {
        uint64_t token = answer(names, *question, is_last);
        if (token) {
            name_book_fill(names->book, question->token, token);
            continue;
        }
        names->questions.items[kept++] = *question;
        map_put(&names->open_questions, question->address, 0, kept);
    }
    names->questions.count = kept;
}

void code_names_deinit(struct code_names *names)
{
    map_each (entry, &names->zones)
        array_deinit((zone *)entry->pointer);
    map_deinit(&names->zones);
    arena_deinit(&names->storage);
    array_deinit(&names->questions);
    map_deinit(&names->open_questions);
}
