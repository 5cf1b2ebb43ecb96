/* Checks what the system allows us, apart from the engines. Each OS implements it. */
#pragma once

#include "doctor/findings.h"

void machine_check(struct findings *findings);
