/* The commands, one file each. `argv[0]` is the command's own name. */
#pragma once

#include "base/error.h"

struct error *command_record(int argc, char **argv);
struct error *command_dump(int argc, char **argv);
struct error *command_agent(int argc, char **argv);
struct error *command_report(int argc, char **argv);
struct error *command_export(int argc, char **argv);
struct error *command_view(int argc, char **argv);
struct error *command_diff(int argc, char **argv);
struct error *command_import(int argc, char **argv);
struct error *command_symbolize(int argc, char **argv);
struct error *command_ps(int argc, char **argv);
struct error *command_doctor(int argc, char **argv);
