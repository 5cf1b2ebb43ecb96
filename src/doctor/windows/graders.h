/* Each compares the recording of a scenario's workload with what that is known to do. */
#pragma once

#include "doctor/checks.h"
#include "doctor/trial_samples.h"
#include "doctor/windows/workload.h"

typedef void grader(const struct trial_samples *trial, const struct workload *workload,
                    struct checks *checks);

/* The 32-bit cmd.exe, in a loop. */
grader grade_x86;

/* PowerShell, in a compiled regular expression. */
grader grade_framework;

/* WORK_DRIVER. */
grader grade_driver;

/* WORK_WAITS, by what the etw engine and the suspend engine should each see of it. */
grader grade_switches;
grader grade_lock;
