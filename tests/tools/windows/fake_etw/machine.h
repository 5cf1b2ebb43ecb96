/* The made-up machine behind the fake ETW calls. It is the folder that $FAKE_ETW names, so it
 * outlives a killed process, and a test can read and change it: see tests/live/windows/fake_etw.py.
 *
 * Each setting is a file that holds a number, and each running session a file NAME.session. */
#pragma once

#include "process/etw/calls.h"

struct fake_session {
    GUID guid;
    ULONG buffer_kilobytes;
    ULONG mode;
    ULONG flags;
    ULONG owner; /* the pid that started it */
};

/* The caller frees it. */
char *fake_path(const char *name);

/* 0 if there is no such file. */
ULONG fake_get(const char *setting);
void fake_set(const char *setting, ULONG value);

bool fake_session_load(const wchar_t *name, struct fake_session *session);
void fake_session_save(const wchar_t *name, const struct fake_session *session);
void fake_session_remove(const wchar_t *name);

/* Gives the name of session number `index`. False past the last. */
bool fake_session_name(size_t index, wchar_t name[MAX_PATH]);

/* The setting that says whether this kind of event has stacks. The caller frees it. */
char *fake_walk_setting(const GUID *provider, unsigned opcode);
