#define _GNU_SOURCE
#include <php.h>

#include "emit.h"

// The walk reads these of an internal function too.
#define COMMON(name, field)                                                                        \
    _Static_assert(offsetof(zend_op_array, field) == offsetof(zend_internal_function, field),      \
                   #field);                                                                        \
    OFFSET(name, zend_op_array, field)

void emit(void) {
    OFFSET(GLOBALS_FRAME, zend_executor_globals, current_execute_data);
    EMIT(FRAME_SIZE, sizeof(zend_execute_data));
    OFFSET(FRAME_PREVIOUS, zend_execute_data, prev_execute_data);
    OFFSET(FRAME_FUNCTION, zend_execute_data, func);
    OFFSET(FRAME_INSTRUCTION, zend_execute_data, opline);
    OFFSET(FRAME_FLAGS, zend_execute_data, This.u1.type_info);
    EMIT(FLAG_TOP, ZEND_CALL_TOP);
    COMMON(FUNCTION_TYPE, type);
    EMIT(TYPE_INTERNAL, ZEND_INTERNAL_FUNCTION);
    EMIT(TYPE_USER, ZEND_USER_FUNCTION);
    EMIT(TYPE_EVAL, ZEND_EVAL_CODE);
    COMMON(FUNCTION_NAME, function_name);
    COMMON(FUNCTION_CLASS, scope);
    OFFSET(FUNCTION_FILE, zend_op_array, filename);
    OFFSET(FUNCTION_FIRST_LINE, zend_op_array, line_start);
    OFFSET(FUNCTION_INSTRUCTIONS, zend_op_array, opcodes);
    OFFSET(FUNCTION_LENGTH, zend_op_array, last);
    EMIT(INSTRUCTION_SIZE, sizeof(zend_op));
    OFFSET(INSTRUCTION_LINE, zend_op, lineno);
    OFFSET(CLASS_NAME, zend_class_entry, name);
    OFFSET(STRING_LENGTH, zend_string, len);
    OFFSET(STRING_DATA, zend_string, val);
}
