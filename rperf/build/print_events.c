// Writes each of libpfm4's tables to a file of its name, as `src/measure/event/vendor/libpfm.rs`
// reads it.

#include <stdio.h>
#include <stdlib.h>

// clang-format off
#include "pfmlib_priv.h"
#include "pfmlib_intel_x86_priv.h"
// The next header has fields of these names.
#undef sel_cnt_mask
#undef sel_edge
#undef sel_en
#undef sel_int
#undef sel_inv
#undef sel_os
#undef sel_pc
#undef sel_unit_mask
#undef sel_usr
#include "pfmlib_amd64_priv.h"
#include "pfmlib_arm_priv.h"
// clang-format on

#include "events/amd64_events_fam17h_zen1.h"
#include "events/amd64_events_fam17h_zen2.h"
#include "events/amd64_events_fam19h_zen3.h"
#include "events/amd64_events_fam19h_zen4.h"
#include "events/arm_cavium_tx2_events.h"
#include "events/arm_cortex_a53_events.h"
#include "events/arm_cortex_a57_events.h"
#include "events/arm_fujitsu_a64fx_events.h"
#include "events/arm_hisilicon_kunpeng_events.h"
#include "events/arm_neoverse_n1_events.h"
#include "events/arm_neoverse_n2_events.h"
#include "events/arm_neoverse_v1_events.h"
#include "events/arm_neoverse_v2_events.h"
#include "events/intel_bdw_events.h"
#include "events/intel_hsw_events.h"
#include "events/intel_icl_events.h"
#include "events/intel_ivb_events.h"
#include "events/intel_skl_events.h"
#include "events/intel_snb_events.h"
#include "events/intel_spr_events.h"

// The letter, if the condition holds.
#define FLAG(condition, letter) ((condition) ? (letter) : "")

// The one model that has an event or a unit mask, or nothing if all of the table's have it.
static const char *model_name(unsigned model) {
    static const char *const names[PFM_PMU_MAX] = {
        [PFM_PMU_NONE] = "",
        [PFM_PMU_INTEL_SNB] = "snb",
        [PFM_PMU_INTEL_SNB_EP] = "snb_ep",
        [PFM_PMU_INTEL_IVB] = "ivb",
        [PFM_PMU_INTEL_IVB_EP] = "ivb_ep",
        [PFM_PMU_INTEL_HSW] = "hsw",
        [PFM_PMU_INTEL_HSW_EP] = "hsw_ep",
        [PFM_PMU_INTEL_BDW] = "bdw",
        [PFM_PMU_INTEL_BDW_EP] = "bdw_ep",
        [PFM_PMU_INTEL_SKL] = "skl",
        [PFM_PMU_INTEL_SKX] = "skx",
        [PFM_PMU_INTEL_CLX] = "clx",
        [PFM_PMU_INTEL_ICL] = "icl",
        [PFM_PMU_INTEL_ICX] = "icx",
    };
    return names[model] ? names[model] : "other";
}

static void print_line(const char *indent, const char *name, uint64_t config, uint64_t config1,
                       unsigned group, const char *flags, unsigned model, const char *description) {
    printf("%s%s\t%" PRIx64 "\t%" PRIx64 "\t%u\t%s\t%s\t", indent, name, config, config1, group,
           flags, model_name(model));
    for (; *description; description++) {
        putchar(*description == '\t' || *description == '\n' ? ' ' : *description);
    }
    putchar('\n');
}

// The table's own code for a mask that stands for others is not always kept up to date.
static void print_equivalent(const char *masks) {
    if (masks) {
        printf("=%s\n", masks);
    }
}

static void print_intel(const intel_x86_entry_t *event) {
    print_line("", event->name, event->code, 0, 0, "", event->model, event->desc);
    for (unsigned index = 0; index < event->numasks; index++) {
        const intel_x86_umask_t *mask = &event->umasks[index];
        uint64_t config = event->code, bits = mask->ucode & ~0xffULL, config1 = 0;
        if (mask->uflags & INTEL_X86_CODE_OVERRIDE) {
            config = (config & ~0xffULL) | (mask->ucode & 0xff);
        }
        // These events' masks are for a second register.
        if (event->flags & (INTEL_X86_NHM_OFFCORE | INTEL_X86_FRONTEND)) {
            config1 = bits >> 8;
        } else {
            config |= bits;
        }
        char flags[8];
        snprintf(flags, sizeof flags, "%s%s%s%s%s", FLAG(mask->uflags & INTEL_X86_DFL, "d"),
                 FLAG(mask->uflags & INTEL_X86_NCOMBO, "a"),
                 FLAG(mask->uflags & INTEL_X86_EXCL_GRP_GT, "g"),
                 FLAG(mask->uflags & INTEL_X86_LDLAT, "l"),
                 FLAG(mask->uflags & INTEL_X86_FETHR, "f"));
        print_line(".", mask->uname, config, config1, mask->grpid, flags, mask->umodel,
                   mask->udesc);
        print_equivalent(mask->uequiv);
    }
}

static void print_amd(const amd64_entry_t *event) {
    // The code's top four bits lie apart from the rest.
    uint64_t config = (event->code & 0xff) | (uint64_t)(event->code >> 8) << 32;
    print_line("", event->name, config, 0, 0, "", 0, event->desc);
    for (unsigned index = 0; index < event->numasks; index++) {
        const amd64_umask_t *mask = &event->umasks[index];
        char flags[4];
        snprintf(flags, sizeof flags, "%s%s", FLAG(mask->uflags & AMD64_FL_DFL, "d"),
                 FLAG(mask->uflags & AMD64_FL_NCOMBO, "a"));
        print_line(".", mask->uname, config | mask->ucode << 8, 0, mask->grpid, flags, 0,
                   mask->udesc);
    }
}

static void print_arm(const arm_entry_t *event) {
    print_line("", event->name, event->code, 0, 0, "", 0, event->desc);
}

#define WRITE(file, print, table)                                                                  \
    if (!freopen(file ".events", "w", stdout)) {                                                   \
        return EXIT_FAILURE;                                                                       \
    }                                                                                              \
    for (size_t index = 0; index < sizeof table / sizeof *table; index++) {                        \
        print(&table[index]);                                                                      \
    }                                                                                              \
    if (fflush(stdout) || ferror(stdout)) {                                                        \
        return EXIT_FAILURE;                                                                       \
    }

int main(void) {
    WRITE("snb", print_intel, intel_snb_pe)
    WRITE("ivb", print_intel, intel_ivb_pe)
    WRITE("hsw", print_intel, intel_hsw_pe)
    WRITE("bdw", print_intel, intel_bdw_pe)
    WRITE("skl", print_intel, intel_skl_pe)
    WRITE("icl", print_intel, intel_icl_pe)
    WRITE("spr", print_intel, intel_spr_pe)
    WRITE("zen1", print_amd, amd64_fam17h_zen1_pe)
    WRITE("zen2", print_amd, amd64_fam17h_zen2_pe)
    WRITE("zen3", print_amd, amd64_fam19h_zen3_pe)
    WRITE("zen4", print_amd, amd64_fam19h_zen4_pe)
    WRITE("n1", print_arm, arm_n1_pe)
    WRITE("n2", print_arm, arm_n2_pe)
    WRITE("v1", print_arm, arm_v1_pe)
    WRITE("v2", print_arm, arm_v2_pe)
    WRITE("a53", print_arm, arm_cortex_a53_pe)
    WRITE("a57", print_arm, arm_cortex_a57_pe)
    WRITE("thunderx2", print_arm, arm_thunderx2_pe)
    WRITE("a64fx", print_arm, arm_a64fx_pe)
    WRITE("kunpeng", print_arm, arm_kunpeng_pe)
}
