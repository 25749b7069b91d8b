#define Py_BUILD_CORE
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "emit.h"

#define STATE offsetof(PyASCIIObject, state)

// From 3.13 on, the runtime tells an offset itself. This is where.
#define TOLD(name, field) OFFSET(TOLD_##name, _Py_DebugOffsets, field)

// What the walk takes for granted.
_Static_assert(offsetof(_PyRuntimeState, interpreters.main) ==
                   offsetof(_PyRuntimeState, interpreters.head) + 8,
               "main");

void emit(void) {
    EMIT(MINOR, PY_MINOR_VERSION);
    OFFSET(RUNTIME_INTERPRETERS, _PyRuntimeState, interpreters.head);
    OFFSET(INTERPRETER_NEXT, PyInterpreterState, next);
    OFFSET(THREAD_NEXT, PyThreadState, next);
    OFFSET(THREAD_ID, PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 10
    OFFSET(INTERPRETER_THREADS, PyInterpreterState, tstate_head);
    OFFSET(THREAD_FRAME, PyThreadState, frame);
    EMIT(FRAME_SIZE, offsetof(PyFrameObject, f_lineno));
    OFFSET(FRAME_PREVIOUS, PyFrameObject, f_back);
    OFFSET(FRAME_CODE, PyFrameObject, f_code);
    OFFSET(FRAME_INSTRUCTION, PyFrameObject, f_lasti);
    OFFSET(CODE_NAME, PyCodeObject, co_name);
#else
    OFFSET(INTERPRETER_THREADS, PyInterpreterState, threads.head);
    EMIT(FRAME_SIZE, offsetof(_PyInterpreterFrame, localsplus));
    OFFSET(FRAME_PREVIOUS, _PyInterpreterFrame, previous);
    OFFSET(FRAME_OWNER, _PyInterpreterFrame, owner);
    OFFSET(CODE_NAME, PyCodeObject, co_qualname);
    OFFSET(CODE_BYTECODE, PyCodeObject, co_code_adaptive);
    OFFSET(CODE_FIRST_TRACEABLE, PyCodeObject, _co_firsttraceable);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    OFFSET(THREAD_FRAME, PyThreadState, cframe);
    OFFSET(CFRAME_FRAME, _PyCFrame, current_frame);
    OFFSET(FRAME_CODE, _PyInterpreterFrame, f_code);
    OFFSET(FRAME_INSTRUCTION, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION == 11
    OFFSET(FRAME_IS_ENTRY, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 14
    EMIT(ENTRY_OWNER, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
    EMIT(ENTRY_OWNER, FRAME_OWNED_BY_CSTACK);
#endif
#if PY_MINOR_VERSION >= 12
    OFFSET(CODE_VERSION, PyCodeObject, co_version);
#endif
#if PY_MINOR_VERSION == 9
    OFFSET(CODE_LINES, PyCodeObject, co_lnotab);
#else
    OFFSET(CODE_LINES, PyCodeObject, co_linetable);
#endif
    EMIT(CODE_SIZE, sizeof(PyCodeObject));
    OFFSET(CODE_FILE, PyCodeObject, co_filename);
    OFFSET(CODE_FIRST_LINE, PyCodeObject, co_firstlineno);
    OFFSET(OBJECT_TYPE, PyObject, ob_type);
    OFFSET(OBJECT_SIZE, PyVarObject, ob_size);
    OFFSET(BYTES_DATA, PyBytesObject, ob_sval);
    OFFSET(STRING_LENGTH, PyASCIIObject, length);
    EMIT(STRING_STATE, STATE);
    EMIT(STRING_ASCII_DATA, sizeof(PyASCIIObject));
    EMIT(STRING_OTHER_DATA, sizeof(PyCompactUnicodeObject));
    EMIT(STATE_IS_COMPACT, BITS(PyASCIIObject, STATE, .state.compact = 1));
    EMIT(STATE_IS_ASCII, BITS(PyASCIIObject, STATE, .state.ascii = 1));
    EMIT(STATE_WIDTH_SHIFT, __builtin_ctz(BITS(PyASCIIObject, STATE, .state.kind = 1)));
#if PY_MINOR_VERSION >= 13
    OFFSET(THREAD_FRAME, PyThreadState, current_frame);
    OFFSET(FRAME_CODE, _PyInterpreterFrame, f_executable);
    OFFSET(FRAME_INSTRUCTION, _PyInterpreterFrame, instr_ptr);
    TOLD(RUNTIME_INTERPRETERS, runtime_state.interpreters_head);
    TOLD(INTERPRETER_NEXT, interpreter_state.next);
    TOLD(INTERPRETER_THREADS, interpreter_state.threads_head);
    TOLD(THREAD_NEXT, thread_state.next);
    TOLD(THREAD_FRAME, thread_state.current_frame);
    TOLD(FRAME_PREVIOUS, interpreter_frame.previous);
    TOLD(FRAME_CODE, interpreter_frame.executable);
    TOLD(FRAME_INSTRUCTION, interpreter_frame.instr_ptr);
    TOLD(FRAME_OWNER, interpreter_frame.owner);
    TOLD(THREAD_ID, thread_state.thread_id);
    TOLD(CODE_NAME, code_object.qualname);
    TOLD(CODE_FILE, code_object.filename);
    TOLD(CODE_LINES, code_object.linetable);
    TOLD(CODE_FIRST_LINE, code_object.firstlineno);
    TOLD(CODE_BYTECODE, code_object.co_code_adaptive);
    TOLD(OBJECT_TYPE, pyobject.ob_type);
    TOLD(STRING_ASCII_DATA, unicode_object.asciiobject_size);
#endif
#if PY_MINOR_VERSION >= 14
    OFFSET(THREAD_INTERPRETER, PyThreadState, interp);
    OFFSET(INTERPRETER_GENERATION, PyInterpreterState, _code_object_generation);
    TOLD(THREAD_INTERPRETER, thread_state.interp);
    TOLD(INTERPRETER_GENERATION, interpreter_state.code_object_generation);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    OFFSET(FRAME_COPY, _PyInterpreterFrame, tlbc_index);
    OFFSET(CODE_COPIES, PyCodeObject, co_tlbc);
    OFFSET(COPIES_ENTRIES, _PyCodeArray, entries);
#endif
}
