#define _GNU_SOURCE
#define PERL_CORE
#include <EXTERN.h>
#include <perl.h>

#include "emit.h"

#define INTERPRETER(name, field) OFFSET(name, PerlInterpreter, field)
#define OP_BITS (offsetof(OP, op_targ) + sizeof(PADOFFSET))

// The walk reads these of an `eval` too.
#define CALL(name, field)                                                                          \
    _Static_assert(                                                                                \
        offsetof(PERL_CONTEXT, blk_sub.field) == offsetof(PERL_CONTEXT, blk_eval.field), #field);  \
    OFFSET(name, PERL_CONTEXT, blk_sub.field)

void emit(void) {
    INTERPRETER(INTERPRETER_COP, Icurcop);
    INTERPRETER(INTERPRETER_STACK, Icurstack);
    INTERPRETER(INTERPRETER_STACK_INFO, Icurstackinfo);
    INTERPRETER(INTERPRETER_JUMP, Itop_env);
    OFFSET(INFO_STACK, PERL_SI, si_stack);
    OFFSET(INFO_CONTEXTS, PERL_SI, si_cxstack);
    OFFSET(INFO_PREVIOUS, PERL_SI, si_prev);
    OFFSET(INFO_CALL, PERL_SI, si_cxsubix);
    EMIT(CONTEXT_SIZE, sizeof(PERL_CONTEXT));
    OFFSET(CONTEXT_TYPE, PERL_CONTEXT, cx_type);
    OFFSET(CONTEXT_COP, PERL_CONTEXT, blk_oldcop);
    CALL(CONTEXT_RETURN, retop);
    CALL(CONTEXT_OUTER_CALL, old_cxsubix);
    OFFSET(CONTEXT_CODE, PERL_CONTEXT, blk_sub.cv);
    OFFSET(CONTEXT_DEPTH, PERL_CONTEXT, blk_sub.olddepth);
    EMIT(TYPE_MASK, CXTYPEMASK);
    EMIT(TYPE_SUB, CXt_SUB);
    EMIT(TYPE_EVAL, CXt_EVAL);
    EMIT(FLAG_FAKE, CXp_SUB_RE_FAKE);
#ifdef CXp_TRY
    EMIT(FLAG_TRY, CXp_TRY);
#endif
    EMIT(FLAG_STRING, CXp_REAL);
    OFFSET(COP_LINE, COP, cop_line);
    OFFSET(COP_FILE, COP, cop_file);
    OFFSET(VALUE_FLAGS, SV, sv_flags);
    OFFSET(VALUE_POINTER, SV, sv_u);
    EMIT(VALUE_TYPE_MASK, SVTYPEMASK);
    EMIT(VALUE_TYPE_CODE, SVt_PVCV);
    OFFSET(CODE_FLAGS, XPVCV, xcv_flags);
    OFFSET(CODE_FILE, XPVCV, xcv_file);
    OFFSET(CODE_STASH, XPVCV, xcv_stash);
    OFFSET(CODE_GLOB, XPVCV, xcv_gv_u);
    OFFSET(CODE_START, XPVCV, xcv_start_u);
    EMIT(FLAG_NAMED, CVf_NAMED);
    EMIT(FLAG_LEXICAL, CVf_LEXICAL);
    EMIT(FLAG_ANONYMOUS, CVf_ANON);
    EMIT(OP_TYPE, OP_BITS);
    EMIT(OP_TYPE_MASK, BITS(OP, OP_BITS, .op_type = 511));
    EMIT(OP_STATEMENT, OP_NEXTSTATE);
    OFFSET(GLOB_NAME, XPVGV, xiv_u.xivu_namehek);
    OFFSET(GLOB_STASH, XPVGV, xnv_u.xgv_stash);
    EMIT(HASH_HAS_NAME, SVf_OOK);
    OFFSET(HASH_MAX, XPVHV, xhv_max);
#if PERL_VERSION >= 36
    OFFSET(HASH_AUXILIARY, struct xpvhv_with_aux, xhv_aux);
#endif
    OFFSET(AUXILIARY_NAME, struct xpvhv_aux, xhv_name_u);
    OFFSET(AUXILIARY_NAME_COUNT, struct xpvhv_aux, xhv_name_count);
    OFFSET(KEY_LENGTH, HEK, hek_len);
    EMIT(KEY_IS_UTF8, HVhek_UTF8);
    OFFSET(KEY_DATA, HEK, hek_key);
}
