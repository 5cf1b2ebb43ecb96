/* The registers of a sampled thread. Code outside arch/ names only REGISTER_IP, REGISTER_SP and
 * REGISTER_FP, which every architecture defines. REGISTER_IP comes after all general registers.
 * Each also defines USER_ADDRESS_END, below which a process's addresses lie. */
#pragma once

#include "arch/x86/registers.h"

/* REGISTER_COUNT for a DWARF register number that the unwinder does not track. */
enum register_id registers_from_dwarf(uint8_t word_size, uint64_t number);
