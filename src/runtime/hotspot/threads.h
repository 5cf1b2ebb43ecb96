/* The names that Java code gave its threads. The system's name for one is truncated, or not set at
 * all.
 *
 * A name is read after the sample, and the thread may have had another then. So it is used only if
 * the reads before and after the sample agree, and the system saw no rename since the first.
 * Otherwise the sample keeps the system's name, which is from its very instant. The JVM sets that
 * when a thread starts, and whenever any thread but the main one renames itself. */
#pragma once

#include "model/event.h"
#include "runtime/hotspot/objects.h"
#include "runtime/sweep.h"

typedef ARRAY(uint64_t) java_thread_list;

/* Start from the first field. */
struct java_threads {
    struct objects objects;
    struct map addresses; /* of each JavaThread, by the id that the process knows it by */
    java_thread_list all; /* the same, in the JVM's order */
    uint64_t listed_at;
    uint64_t next_listing;
    struct map initial; /* by that id too: those read at the attach, and not sampled since */
    struct map known;   /* by our id */
    struct buffer scratch;
    uint64_t newest_sample;
    uint64_t churn_until; /* threads are renamed so that only frequent reads get their names */
    struct sweep_schedule sweeps;
};

/* Call it once, before any sample. It gives the first samples a read before them. */
void java_threads_read_all(struct java_threads *threads);

/* It learns from the starts and the renames of threads. */
void java_threads_apply(struct java_threads *threads, const struct event *event);

/* NULL where the sample should keep the system's name, which `sampled` has. The result lasts until
 * the next call. */
const char *java_threads_name(struct java_threads *threads, const struct thread *sampled,
                              uint64_t time);

/* The JavaThread of a thread that has been named, or 0 if it has none. */
uint64_t java_threads_address(struct java_threads *threads, uint32_t tid);

/* Every JavaThread, as of about the sample at hand. Any of them may have ended since. */
const java_thread_list *java_threads_list(struct java_threads *threads);

/* Our id of a JavaThread, or 0 if it has ended. */
uint32_t java_threads_tid(struct java_threads *threads, uint64_t address);

/* Call it between batches. Now and then it evicts the threads that have gone. */
void java_threads_sweep(struct java_threads *threads);

void java_threads_deinit(struct java_threads *threads);
