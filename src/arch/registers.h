/* The registers of a sampled thread. Code outside arch/ names only REGISTER_IP, REGISTER_SP and
 * REGISTER_FP, which every architecture defines. */
#pragma once

#include "arch/x86/registers.h"
