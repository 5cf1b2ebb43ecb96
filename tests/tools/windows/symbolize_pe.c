/* The same tool as on Linux. What differs is the demangler for GCC's symbols. */
#include "../symbolize_pe.c" /* NOLINT(bugprone-suspicious-include) */
