#define RUBY_EXPORT
#include <ruby.h>

#include <internal/class.h>
#include <ruby/version.h>
#include <vm_core.h>

#include <iseq.h>

#include "emit.h"

#define VERSION (RUBY_API_VERSION_MAJOR * 10 + RUBY_API_VERSION_MINOR)
#define KIND(kind) ((kind) << FL_USHIFT | T_IMEMO)
#define BODY(name, field) OFFSET(name, struct rb_iseq_constant_body, field)

// What the walk takes for granted.
_Static_assert(VM_ENV_DATA_INDEX_ME_CREF == -2 && VM_ENV_DATA_INDEX_SPECVAL == -1, "environment");
_Static_assert(VM_ENV_DATA_INDEX_FLAGS == 0 && PATHOBJ_PATH == 0, "flags and path");
_Static_assert(offsetof(struct RString, as.heap.ptr) == 24, "string");
_Static_assert(sizeof(struct RString) <= 40 && sizeof(struct RArray) <= 40, "smallest object");
_Static_assert(offsetof(struct iseq_insn_info_entry, line_no) == 0, "line");
#if VERSION >= 33
_Static_assert(offsetof(struct RString, len) == 16, "length");
#else
_Static_assert(offsetof(struct RString, as.heap.len) == 16, "length");
#endif
#if VERSION == 32
_Static_assert(offsetof(struct RString, as.embed.len) == 16, "embedded length");
#endif

void emit(void) {
    OFFSET(CONTEXT_STACK, rb_execution_context_t, vm_stack);
    OFFSET(CONTEXT_STACK_WORDS, rb_execution_context_t, vm_stack_size);
    OFFSET(CONTEXT_FRAME, rb_execution_context_t, cfp);
    OFFSET(CONTEXT_THREAD, rb_execution_context_t, thread_ptr);
    OFFSET(THREAD_CONTEXT, rb_thread_t, ec);
    EMIT(FRAME_SIZE, sizeof(rb_control_frame_t));
    OFFSET(FRAME_PC, rb_control_frame_t, pc);
    OFFSET(FRAME_ISEQ, rb_control_frame_t, iseq);
    OFFSET(FRAME_ENVIRONMENT, rb_control_frame_t, ep);
    EMIT(FLAG_LOCAL, VM_ENV_FLAG_LOCAL);
    EMIT(FLAG_FINISH, VM_FRAME_FLAG_FINISH);
    EMIT(FLAG_CFRAME, VM_FRAME_FLAG_CFRAME);
    EMIT(MAGIC_MASK, VM_FRAME_MAGIC_MASK);
    EMIT(MAGIC_TOP, VM_FRAME_MAGIC_TOP);
    EMIT(MAGIC_DUMMY, VM_FRAME_MAGIC_DUMMY);
    EMIT(MAGIC_RESCUE, VM_FRAME_MAGIC_RESCUE);
    EMIT(TYPE_MASK, T_MASK);
    EMIT(KIND_MASK, IMEMO_MASK << FL_USHIFT | T_MASK);
    EMIT(TYPE_STRING, T_STRING);
    EMIT(KIND_ISEQ, KIND(imemo_iseq));
    OFFSET(ISEQ_BODY, rb_iseq_t, body);
    BODY(BODY_TYPE, type);
    EMIT(TYPE_EVAL, ISEQ_TYPE_EVAL);
    BODY(BODY_PARENT, parent_iseq);
    BODY(BODY_WORDS, iseq_size);
    BODY(BODY_CODE, iseq_encoded);
    BODY(BODY_PATH, location.pathobj);
    BODY(BODY_LABEL, location.label);
    BODY(BODY_BASE_LABEL, location.base_label);
    BODY(BODY_FIRST_LINE, location.first_lineno);
    EMIT(FIRST_LINE_SHIFT, sizeof(((rb_iseq_location_t *)0)->first_lineno) == sizeof(VALUE));
    BODY(BODY_INFO, insns_info.body);
    BODY(BODY_INFO_COUNT, insns_info.size);
    BODY(BODY_INFO_RANKS, insns_info.succ_index_table);
    EMIT(INFO_SIZE, sizeof(struct iseq_insn_info_entry));
    EMIT(STRING_ON_HEAP, RSTRING_NOEMBED);
    OFFSET(STRING_EMBEDDED, struct RString, as.embed.ary);
    EMIT(ARRAY_IS_EMBEDDED, RARRAY_EMBED_FLAG);
    OFFSET(ARRAY_EMBEDDED, struct RArray, as.ary);
    OFFSET(ARRAY_POINTER, struct RArray, as.heap.ptr);
#if VERSION == 31
    EMIT(STRING_LENGTH_MASK, RSTRING_EMBED_LEN_MASK);
    EMIT(STRING_LENGTH_SHIFT, RSTRING_EMBED_LEN_SHIFT);
#endif
#if VERSION >= 34
    EMIT(IS_QUALIFIED, 1);
    EMIT(TYPE_CLASS, T_CLASS);
    EMIT(TYPE_MODULE, T_MODULE);
    EMIT(KIND_METHOD, KIND(imemo_ment));
    EMIT(KIND_SVAR, KIND(imemo_svar));
    OFFSET(SVAR_METHOD, struct vm_svar, cref_or_me);
    OFFSET(METHOD_OWNER, rb_callable_method_entry_t, owner);
    EMIT(FLAG_SINGLETON, FL_SINGLETON);
    OFFSET(CLASS_ATTACHED, struct RClass_and_rb_classext_t,
           classext.as.singleton_class.attached_object);
    OFFSET(CLASS_PATH, struct RClass_and_rb_classext_t, classext.classpath);
#endif
}
