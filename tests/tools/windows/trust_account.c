/* trust_account SID...: prints each of those accounts whose files stackout would trust. */
#include "os/windows/security.h"

#include <sddl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int index = 1; index < argc; index++) {
        PSID account;
        if (!ConvertStringSidToSidA(argv[index], &account))
            return 1;
        if (security_is_trusted_account(account))
            puts(argv[index]);
        LocalFree(account);
    }
    return 0;
}
