/* Written by scripts/php_layouts.py. */
#include "runtime/php/layout.h"

/* clang-format off */
const struct php_layout php_layouts[] = {
    /* PHP 7.4 */
    {.api = 20190902, .word_size = 4, .closure_flag = 1048576, .current_frame = 296,
     .frame_opline = 0, .frame_function = 12, .frame_this = 16, .frame_call_info = 24,
     .frame_previous = 32, .function_flags = 4, .function_name = 8, .function_scope = 12,
     .function_op_count = 44, .function_ops = 48, .function_file = 88, .op_extended_value = 16,
     .op_line = 20, .op_opcode = 24, .op_size = 28, .class_name = 4, .string_type = 4,
     .string_length = 12, .string_text = 16, .generator_frame = 44, .generator_parent = 124},
    /* PHP 7.4 */
    {.api = 20190902, .word_size = 8, .closure_flag = 1048576, .current_frame = 488,
     .frame_opline = 0, .frame_function = 24, .frame_this = 32, .frame_call_info = 40,
     .frame_previous = 48, .function_flags = 4, .function_name = 8, .function_scope = 16,
     .function_op_count = 60, .function_ops = 64, .function_file = 136, .op_extended_value = 20,
     .op_line = 24, .op_opcode = 28, .op_size = 32, .class_name = 8, .string_type = 4,
     .string_length = 16, .string_text = 24, .generator_frame = 64, .generator_parent = 160},
    /* PHP 8.0 */
    {.api = 20200930, .word_size = 4, .closure_flag = 4194304, .current_frame = 296,
     .frame_opline = 0, .frame_function = 12, .frame_this = 16, .frame_call_info = 24,
     .frame_previous = 32, .function_flags = 4, .function_name = 8, .function_scope = 12,
     .function_op_count = 48, .function_ops = 52, .function_file = 92, .op_extended_value = 16,
     .op_line = 20, .op_opcode = 24, .op_size = 28, .class_name = 4, .string_type = 4,
     .string_length = 12, .string_text = 16, .generator_frame = 40, .generator_parent = 120},
    /* PHP 8.0 */
    {.api = 20200930, .word_size = 8, .closure_flag = 4194304, .current_frame = 488,
     .frame_opline = 0, .frame_function = 24, .frame_this = 32, .frame_call_info = 40,
     .frame_previous = 48, .function_flags = 4, .function_name = 8, .function_scope = 16,
     .function_op_count = 68, .function_ops = 72, .function_file = 144, .op_extended_value = 20,
     .op_line = 24, .op_opcode = 28, .op_size = 32, .class_name = 8, .string_type = 4,
     .string_length = 16, .string_text = 24, .generator_frame = 56, .generator_parent = 152},
    /* PHP 8.1 */
    {.api = 20210902, .word_size = 4, .closure_flag = 4194304, .current_frame = 296,
     .frame_opline = 0, .frame_function = 12, .frame_this = 16, .frame_call_info = 24,
     .frame_previous = 32, .function_flags = 4, .function_name = 8, .function_scope = 12,
     .function_op_count = 48, .function_ops = 52, .function_file = 92, .op_extended_value = 16,
     .op_line = 20, .op_opcode = 24, .op_size = 28, .class_name = 4, .string_type = 4,
     .string_length = 12, .string_text = 16, .generator_frame = 40, .generator_parent = 120},
    /* PHP 8.1 */
    {.api = 20210902, .word_size = 8, .closure_flag = 4194304, .current_frame = 488,
     .frame_opline = 0, .frame_function = 24, .frame_this = 32, .frame_call_info = 40,
     .frame_previous = 48, .function_flags = 4, .function_name = 8, .function_scope = 16,
     .function_op_count = 68, .function_ops = 72, .function_file = 144, .op_extended_value = 20,
     .op_line = 24, .op_opcode = 28, .op_size = 32, .class_name = 8, .string_type = 4,
     .string_length = 16, .string_text = 24, .generator_frame = 56, .generator_parent = 152},
    /* PHP 8.2 */
    {.api = 20220829, .word_size = 4, .closure_flag = 4194304, .current_frame = 296,
     .frame_opline = 0, .frame_function = 12, .frame_this = 16, .frame_call_info = 24,
     .frame_previous = 32, .function_flags = 4, .function_name = 8, .function_scope = 12,
     .function_op_count = 52, .function_ops = 56, .function_file = 92, .op_extended_value = 16,
     .op_line = 20, .op_opcode = 24, .op_size = 28, .class_name = 4, .string_type = 4,
     .string_length = 12, .string_text = 16, .generator_frame = 40, .generator_parent = 120},
    /* PHP 8.2 */
    {.api = 20220829, .word_size = 8, .closure_flag = 4194304, .current_frame = 488,
     .frame_opline = 0, .frame_function = 24, .frame_this = 32, .frame_call_info = 40,
     .frame_previous = 48, .function_flags = 4, .function_name = 8, .function_scope = 16,
     .function_op_count = 80, .function_ops = 88, .function_file = 152, .op_extended_value = 20,
     .op_line = 24, .op_opcode = 28, .op_size = 32, .class_name = 8, .string_type = 4,
     .string_length = 16, .string_text = 24, .generator_frame = 56, .generator_parent = 152},
    /* PHP 8.3 */
    {.api = 20230831, .word_size = 4, .closure_flag = 4194304, .current_frame = 296,
     .frame_opline = 0, .frame_function = 12, .frame_this = 16, .frame_call_info = 24,
     .frame_previous = 32, .function_flags = 4, .function_name = 8, .function_scope = 12,
     .function_op_count = 52, .function_ops = 56, .function_file = 92, .op_extended_value = 16,
     .op_line = 20, .op_opcode = 24, .op_size = 28, .class_name = 4, .string_type = 4,
     .string_length = 12, .string_text = 16, .generator_frame = 40, .generator_parent = 120},
    /* PHP 8.3 */
    {.api = 20230831, .word_size = 8, .closure_flag = 4194304, .current_frame = 488,
     .frame_opline = 0, .frame_function = 24, .frame_this = 32, .frame_call_info = 40,
     .frame_previous = 48, .function_flags = 4, .function_name = 8, .function_scope = 16,
     .function_op_count = 76, .function_ops = 80, .function_file = 144, .op_extended_value = 20,
     .op_line = 24, .op_opcode = 28, .op_size = 32, .class_name = 8, .string_type = 4,
     .string_length = 16, .string_text = 24, .generator_frame = 56, .generator_parent = 152},
    /* PHP 8.4 */
    {.api = 20240924, .word_size = 4, .closure_flag = 4194304, .current_frame = 296,
     .frame_opline = 0, .frame_function = 12, .frame_this = 16, .frame_call_info = 24,
     .frame_previous = 32, .function_flags = 4, .function_name = 8, .function_scope = 12,
     .function_op_count = 60, .function_ops = 64, .function_file = 100, .op_extended_value = 16,
     .op_line = 20, .op_opcode = 24, .op_size = 28, .class_name = 4, .string_type = 4,
     .string_length = 12, .string_text = 16, .generator_frame = 44, .generator_parent = 124},
    /* PHP 8.4 */
    {.api = 20240924, .word_size = 8, .closure_flag = 4194304, .current_frame = 488,
     .frame_opline = 0, .frame_function = 24, .frame_this = 32, .frame_call_info = 40,
     .frame_previous = 48, .function_flags = 4, .function_name = 8, .function_scope = 16,
     .function_op_count = 96, .function_ops = 104, .function_file = 168, .op_extended_value = 20,
     .op_line = 24, .op_opcode = 28, .op_size = 32, .class_name = 8, .string_type = 4,
     .string_length = 16, .string_text = 24, .generator_frame = 56, .generator_parent = 152},
    /* PHP 8.5 */
    {.api = 20250925, .word_size = 4, .closure_flag = 4194304, .current_frame = 316,
     .frame_opline = 0, .frame_function = 12, .frame_this = 16, .frame_call_info = 24,
     .frame_previous = 32, .function_flags = 4, .function_name = 8, .function_scope = 12,
     .function_op_count = 60, .function_ops = 64, .function_file = 100, .op_extended_value = 16,
     .op_line = 20, .op_opcode = 24, .op_size = 28, .class_name = 4, .string_type = 4,
     .string_length = 12, .string_text = 16, .generator_frame = 44, .generator_parent = 124},
    /* PHP 8.5 */
    {.api = 20250925, .word_size = 8, .closure_flag = 4194304, .current_frame = 512,
     .frame_opline = 0, .frame_function = 24, .frame_this = 32, .frame_call_info = 40,
     .frame_previous = 48, .function_flags = 4, .function_name = 8, .function_scope = 16,
     .function_op_count = 96, .function_ops = 104, .function_file = 168, .op_extended_value = 20,
     .op_line = 24, .op_opcode = 28, .op_size = 32, .class_name = 8, .string_type = 4,
     .string_length = 16, .string_text = 24, .generator_frame = 56, .generator_parent = 152},
    {0},
};
/* clang-format on */
