/* The remedies and examples in portable code that only one system's users could follow. */
#pragma once

extern const char wording_more_memory[];
extern const char wording_leave_memory[];
extern const char wording_more_threads[];
extern const char wording_read_private_file[];
extern const char wording_continue_process[];
extern const char wording_targets[];
extern const char wording_name_generated_code[];

/* Parts of the help, each ending in a newline. */
extern const char wording_main_examples[];
extern const char wording_record_examples[];
