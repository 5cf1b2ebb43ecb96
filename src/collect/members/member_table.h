/* What the choice of members is on both systems: the table of members, the processes that refuse
 * us, and which samples pass. */
#pragma once

#include "base/map.h"
#include "capture/source.h"
#include "process/host.h"

/* The members borrow all of this. */
struct members_setup {
    const struct target *target;
    struct event_source *source;
    struct host *host;       /* the live one */
    struct event_sink *next; /* the sampler's */
    struct log *log;
};

/* Start from the first three. */
struct member_table {
    struct members_setup setup;
    /* Makes a listed process a member, unless it is one. The error says why we may not; its code is
     * ESRCH if the process has gone. */
    struct error *(*adopt)(struct member_table *table, uint32_t pid);
    /* A number that a later process with the same id does not have. NULL if the system gives none
     * for a process that refuses us. */
    uint64_t (*identify)(uint32_t pid);

    struct map members;   /* by pid; each OS has its own struct, and frees it */
    struct map refused;   /* pid -> what `identify` gave, plus one */
    bool retries_refused; /* at the next listing, which clears this */
};

/* Takes all of the target's present processes, and adopts the new ones. One that refuses is warned
 * of once, and tried again only under `retries_refused` or when its id is another process's. With
 * `may_fail`, the first refusal is returned instead if there is no member at all. */
struct error *member_table_adopt_listed(struct member_table *table, const id_list *listed,
                                        bool may_fail);

void member_table_emit(const struct member_table *table, const struct event *event);

/* Passes a member's sample on. Of any other process only wakeups pass, marked as outside the
 * target, so that a member's wait can name who ended it. */
void member_table_filter_sample(const struct member_table *table, const struct event *sample,
                                bool is_member);

void member_table_deinit(struct member_table *table);
