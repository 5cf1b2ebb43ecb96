#pragma once

void c_leaf(void);
void c_inner(void);
void c_outer(void);
void c_start_thread(void);
