/* The same tool as on Linux. */
#include "../name_dotnet.c" /* NOLINT(bugprone-suspicious-include) */
