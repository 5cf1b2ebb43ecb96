/* Remedies, help and examples whose text differs between Linux and Windows. */
#pragma once

#include <stdbool.h>

extern const char wording_more_memory[];
extern const char wording_leave_memory[];
extern const char wording_more_threads[];
extern const char wording_read_private_file[];
extern const char wording_continue_process[];
extern const char wording_count_calls[];
extern const char wording_sample_running_threads[];
extern const char wording_copy_interpreted_frames[];
extern const char wording_targets[];
extern const char wording_name_generated_code[];

/* Whether this system's help omits the long flag, which is given without its dashes. */
bool wording_omits_flag(const char *name);

/* The help of flags. */
extern const char wording_service_help[];
extern const char wording_frequency_help[];
extern const char wording_analysis_help[];
extern const char wording_engine_help[];

/* Parts of the help, each ending in a newline. */
extern const char wording_main_examples[];
extern const char wording_record_examples[];
extern const char wording_export_examples[];
