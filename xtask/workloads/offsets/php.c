#define _GNU_SOURCE
#include <php.h>

#include <zend_generators.h>

#include "emit.h"

// The walk reads these of an internal function too.
#define COMMON(name, field)                                                                        \
    _Static_assert(offsetof(zend_op_array, field) == offsetof(zend_internal_function, field),      \
                   #field);                                                                        \
    OFFSET(name, zend_op_array, field)

// The names of a file's code take these for granted.
_Static_assert(ZEND_EVAL == 1 && ZEND_INCLUDE == 2 && ZEND_INCLUDE_ONCE == 4, "inclusions");
_Static_assert(ZEND_REQUIRE == 8 && ZEND_REQUIRE_ONCE == 16, "inclusions");

void emit(void) {
    OFFSET(GLOBALS_FRAME, zend_executor_globals, current_execute_data);
    EMIT(FRAME_SIZE, sizeof(zend_execute_data));
    OFFSET(FRAME_PREVIOUS, zend_execute_data, prev_execute_data);
    OFFSET(FRAME_FUNCTION, zend_execute_data, func);
    OFFSET(FRAME_INSTRUCTION, zend_execute_data, opline);
    OFFSET(FRAME_FLAGS, zend_execute_data, This.u1.type_info);
    EMIT(FLAG_TOP, ZEND_CALL_TOP);
    OFFSET(FRAME_THIS, zend_execute_data, This.value.obj);
    OFFSET(GENERATOR_FRAME, zend_generator, execute_data);
    OFFSET(GENERATOR_INNER, zend_generator, node.parent);
    OFFSET(GENERATOR_PLACEHOLDER, zend_generator, execute_fake);
    OFFSET(INSTRUCTION_CODE, zend_op, opcode);
    EMIT(CODE_INCLUDE, ZEND_INCLUDE_OR_EVAL);
    OFFSET(INSTRUCTION_KIND, zend_op, extended_value);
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
