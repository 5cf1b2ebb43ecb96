/* The file of a capture: all that a collection gave its sampler and tracker, and all that the host
 * answered. It holds stack bytes and a target's memory, so only the tests' tools write one.
 * tests/support/replay/capture.py writes the same format.
 *
 * A capture is a run of records. A record is its size in bytes, and then its fields, of which the
 * first is a text, its tag. A number has eight bytes, little-endian. Bytes and texts are a number,
 * their length, then themselves, and then one to eight zeros, up to a multiple of eight. A length
 * of all ones stands for NULL, and nothing follows it.
 *
 * Inputs, which are replayed in their order:
 *   options   period, max_frames, max_stack, delivery_delay, is_system, follows_plans; it comes
 *             first
 *   begin     origin, analysis: the recording starts
 *   event     as in capture_code_event
 *   poll      sampler_poll
 *   flush     sampler_flush
 *   end       time: sampler_set_file_end
 *   rescan    pids, as bytes: tracker_rescan
 *   sweep     tracker_sweep
 *   pause     time
 *   resume    time
 *   finish    tracker_finish
 *
 * What the host knows, from the next input on:
 *   answer    question, status, value, extra, bytes; see the questions below
 *   memory    pid, address, bytes: for any read that has no answer
 *   file      pid, path, bytes: the whole of a file that the process writes, likewise
 *
 * Anywhere in the file:
 *   kernel_name   module, offset, function, start, cause, kind */
#pragma once

#include <inttypes.h>

#include "arch/registers.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "model/event.h"

/* The answers that come before an input are given in their order, and the last one stays until a
 * later input has another. A status that is not 0 is a failure: an errno, or CAPTURE_NO_CODE. Its
 * bytes are the lines of the error, if there is one. Each comment tells what a success holds. */
#define ASK_NOW "now %u"         /* value; for a runtime's pid, or 0 for the tracker itself */
#define ASK_IDLE "idle"          /* value: whether the loader's work has finished */
#define ASK_STATUS "status %u"   /* value: start time; extra: stack base; bytes: name */
#define ASK_ROLE "role %u"       /* bytes: the role */
#define ASK_MAPS "maps %u"       /* value: the thread; bytes: the text */
#define ASK_VDSO "vdso %" PRIx64 /* bytes: the image; asked by its start */
/* By inode and path. Value: a number for the file, from 1. Bytes: the file, if it cannot be had by
 * its path and this is the first answer with that number. Extra: otherwise its time of change. */
#define ASK_BINARY "binary %" PRIu64 " %s"
#define ASK_KERNEL "kernel %" PRIx64       /* value: offset; bytes: the module's path */
#define ASK_INTERRUPT "interrupt"          /* value */
#define ASK_PROC "proc %s"                 /* bytes: the text of a file, or the ids in a folder */
#define ASK_PROCESS "process %u"           /* value: inner pid; extra: word size; bytes: name */
#define ASK_READ "read %u %" PRIx64 " %zu" /* bytes */
#define ASK_LIBRARY "library %u %s"        /* bytes: path */
#define ASK_EXPORTS "exports %u %s %s"     /* bytes: addresses; by pattern and first name */
#define ASK_INNER_TID "inner_tid %u %u"    /* value */
#define ASK_OUTER_TID "outer_tid %u %u"    /* value */
#define ASK_PROGRESS "progress %u"         /* value; by thread */
#define ASK_OPEN "open %u %s"              /* bytes: its live_file_status, if it is there */
#define ASK_CONTENTS "contents %u %s %" PRIu64 /* bytes, from that offset */
#define ASK_THREAD "thread %u %s"              /* value: handle */
#define ASK_ACTIVITY "activity %u %d"          /* value */

#define CAPTURE_NO_CODE UINT64_MAX

struct answer {
    uint64_t status;
    uint64_t value;
    uint64_t extra;
    const void *bytes; /* or NULL; when it is read, a NUL follows them */
    size_t size;
};

/* Writes or reads the fields of one record, so that one function describes both directions. What
 * it reads points into the input, which must be aligned to eight bytes. */
struct codec {
    struct buffer *output; /* NULL to read */
    struct cursor input;
};

/* Writes the value, or reads another. These return what the field holds. */
uint64_t codec_number(struct codec *codec, uint64_t value);
const void *codec_bytes(struct codec *codec, const void *bytes, size_t *size);
const char *codec_text(struct codec *codec, const char *text);

/* What an event that was read points to, beside the input. Start from a zeroed one. */
struct event_storage {
    struct registers registers;
    struct stack_copy copy;
    ARRAY(struct stack_segment) segments; /* the caller frees it */
};

/* To read, start from a zeroed event. It has the kinds that Linux has. */
void capture_code_event(struct codec *codec, struct event *event, struct event_storage *storage);
void capture_code_answer(struct codec *codec, struct answer *answer);
