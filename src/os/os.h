/* What portable code needs from the operating system. Each OS implements it. Text is UTF-8. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

#define MICROSECOND 1000ULL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

/* The first call of main(). It may replace the arguments. */
void os_start(int *argc, char ***argv);

/* Nanoseconds on the clock that stamps events. It never steps. */
uint64_t os_monotonic_time(void);

void os_sleep(uint64_t duration);

/* Nanoseconds since 1970, in UTC. */
uint64_t os_wall_time(void);

/* The caller frees these. The second reads like "Linux 6.1.0-18-amd64 x86_64". */
char *os_host_name(void);
char *os_description(void);

/* The caller frees these too. The first leads to the file of this very program. */
char *os_program_path(void);
char *os_temporary_path(const char *name);

/* A variable's value, which the caller frees, or NULL. */
char *os_environment(const char *name);

/* Opens a file or a pipe to read bytes from. The error is the failed step alone. */
MUST_CHECK struct error *os_file_open(const char *path, FILE **file);

/* Creates a new, unbuffered file that only its owner can read. Under sudo that is the invoking
 * user. With `replace`, a file or link of that name is removed first; a link is never followed. */
MUST_CHECK struct error *os_file_create_private(const char *path, bool replace, FILE **file);

/* Opens a file for a command's results, as a shell's `>` would. */
MUST_CHECK struct error *os_file_create_output(const char *path, FILE **file);

/* Creates a private file to write and read back, whose path starts with `stem`. It is gone once it
 * is closed or we are killed. */
MUST_CHECK struct error *os_file_create_scratch(const char *stem, FILE **file);

/* The same, in memory where the system has such files, and otherwise among the temporary ones. */
MUST_CHECK struct error *os_file_create_anonymous(FILE **file);

/* Creates the file if need be, and holds it until it is closed or we are killed. The error's code
 * is EBUSY if another process holds it. */
MUST_CHECK struct error *os_file_lock(const char *path, FILE **file);

struct file_status {
    uint64_t size;
    uint64_t changed; /* on the clock of os_wall_time */
};

/* False unless it is a regular file, or a link to one. */
bool os_file_status(const char *path, struct file_status *status);

/* It replaces a file of the new name. */
MUST_CHECK struct error *os_file_rename(const char *path, const char *new_path);

void os_file_remove(const char *path);
bool os_file_exists(const char *path);
bool os_is_folder(const char *path);
bool os_file_is_same(const char *path, const char *other_path);

/* The width in columns of the terminal behind the stream, or 0 if there is no terminal. */
unsigned os_terminal_width(FILE *stream);
bool os_terminal_has_colour(FILE *stream);

/* As fwrite, but a terminal shows the text correctly whatever its code page. */
void os_write_text(FILE *stream, const char *text, size_t size);

/* Whether a write that failed with this errno did so because nothing reads the pipe any more. */
bool os_is_broken_pipe(FILE *stream, int code);

/* Raises our soft limits on open files and locked memory. A child would inherit them. */
void os_raise_limits(void);

/* Gives freed memory back to the system. */
void os_trim_memory(void);

enum {
    OS_MAX_CPUS = 8192, /* Linux's greatest NR_CPUS: NR_CPUS_RANGE_END in arch/x86/Kconfig */
};

/* The CPUs that we may run on; at least 1. */
unsigned os_usable_cpu_count(void);

uint32_t os_thread_id(void);

/* Nanoseconds that the calling thread has run. Windows counts them in steps of about 16 ms. */
uint64_t os_thread_cpu_time(void);

/* If we may, gives one of our threads the priority to keep up on a machine that the target
 * saturates, or takes it away. A priority that the user chose is left alone. */
void os_thread_set_high_priority(uint32_t thread, bool is_high);

/* Between these two calls Ctrl-C and other requests to stop do not end the program:
 * os_stop_requested reports them. Make the first call before starting any thread. */
void os_stop_requests_catch(void);
void os_stop_requests_release(void);
bool os_stop_requested(void);

/* Between the same two calls Ctrl-Z waits for os_suspend, which returns when the program goes on.
 */
bool os_suspension_requested(void);
void os_suspend(void);

static inline void os_file_close_pointer(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* Closes a local stream that was only read when it leaves its scope. */
#define AUTO_FCLOSE CLEANUP(os_file_close_pointer)
