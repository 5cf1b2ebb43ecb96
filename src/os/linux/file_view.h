/* Protects every reader of a mapped file from the file's owner. */
#pragma once

/* A file can be truncated while it is mapped, and our next read of it would be fatal. After this
 * call the missing pages read as zeros. */
void file_view_guard_against_truncation(void);
