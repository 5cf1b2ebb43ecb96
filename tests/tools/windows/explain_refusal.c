/* explain_refusal [FACT]...: prints the refusal that those facts lead to when access is denied.
 * Wine has neither protected processes nor other accounts. */
#include <stdio.h>
#include <string.h>

#include "process/windows/refusal.h"

int main(int argc, char **argv)
{
    struct refusal_context facts = {.pid = 812, .name = "orders.exe", .our_account = "SHOP\\alice"};
    for (int index = 1; index < argc; index++) {
        if (strcmp(argv[index], "protected") == 0)
            facts.barrier = REMOTE_PROTECTED;
        facts.we_are_elevated |= strcmp(argv[index], "elevated") == 0;
        if (strcmp(argv[index], "system") == 0)
            facts.their_account = "NT AUTHORITY\\SYSTEM";
    }
    struct error *error =
        refusal_explain(api_error(ERROR_ACCESS_DENIED, "opening the process"), &facts);
    array_each (line, &error->lines)
        puts(*line);
    error_free(error);
    return 0;
}
