/* Says where a thread would be that stood at the end of some code.
 * Usage: classify_call WORD_SIZE HEX_BYTES ... The one call that waits has the number 4. */
#include <stdio.h>
#include <string.h>

#include "capture/suspend/syscall_site.h"

int main(int count, char **arguments)
{
    static const char *const names[] = {"unknown", "none", "wait", "other"};
    for (int index = 1; index + 1 < count; index += 2) {
        struct remote self = {GetCurrentProcess(),
                              .word_size = (uint8_t)strtol(arguments[index], NULL, 10)};
        uint8_t code[128] = {0};
        size_t end = sizeof(code) / 2;
        for (const char *hex = arguments[index + 1]; strlen(hex) > 1 && end < sizeof(code);
             hex += 2)
            code[end++] = (uint8_t)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16);
        struct syscall_site_cache cache = {0};
        struct syscall_site_waits waits = {{4}, 1, -1};
        puts(names[syscall_site_classify(&cache, &waits, &self, (uintptr_t)(code + end))]);
    }
    return 0;
}
