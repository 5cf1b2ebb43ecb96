/* Parses the lines of /proc/PID/mountinfo, as proc(5) describes them. */
#pragma once

#include <stdbool.h>

/* Its texts are parts of the line, and still escaped. */
struct mountinfo_entry {
    char *id;
    char *root; /* the folder of the file system that the mount shows */
    char *mount_point;
    char *type;
    char *options; /* the file system's own */
};

/* Cuts the line into pieces. False if it is malformed. */
bool mountinfo_parse(char *line, struct mountinfo_entry *entry);

/* The kernel writes a space and a few others as "\040". The caller frees the result. */
char *mountinfo_unescape(const char *text);
