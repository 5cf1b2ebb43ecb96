/* What the kernel allows this process, as far as /proc and /sys show. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define SANDBOX_SECCOMP_REMEDY \
    "allow it in the seccomp profile: Docker does with --cap-add for SYS_ADMIN and SYS_PTRACE"

enum {
    SANDBOX_ABSENT = -100, /* for a setting that this kernel lacks */
};

/* The values of ptrace_scope, in the kernel's Documentation/admin-guide/LSM/Yama.rst. */
enum yama_scope {
    YAMA_ANYONE,
    YAMA_ANCESTORS,
    YAMA_ADMINISTRATORS,
    YAMA_NOBODY,
};

struct sandbox {
    uint64_t capabilities; /* the effective ones, a bit for each */
    bool may_trace;
    /* Capabilities in a user namespace do not count for these three. */
    bool is_administrator;
    bool may_monitor;
    bool may_load_bpf;
    bool is_in_user_namespace;
    bool has_seccomp_filter;
    long paranoia;
    long yama_scope;
    char lockdown[32]; /* "none", "integrity" or "confidentiality"; "" if it does not say */
};

struct sandbox sandbox_read(void);

bool sandbox_is_locked_down(const struct sandbox *sandbox);

enum sandbox_call {
    SANDBOX_BPF,
    SANDBOX_PERF,
    SANDBOX_PTRACE,
    SANDBOX_READ_MEMORY,
    SANDBOX_CALL_COUNT,
};

const char *sandbox_call_name(enum sandbox_call call);

/* Whether a seccomp filter forbids the call. A child tries it, since a filter may kill. */
bool sandbox_filters(enum sandbox_call call);

/* The same, as a cause and a remedy. */
MUST_CHECK struct error *sandbox_check_call(enum sandbox_call call);

/* A number in /proc/sys/kernel, or SANDBOX_ABSENT. */
long sandbox_setting(const char *name);

/* Whether we may read the memory of a thread's process. If not, errno says why. */
bool sandbox_may_read(uint32_t tid);
