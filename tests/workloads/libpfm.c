// Prints each event of the PMU that LIBPFM_FORCE_PMU names, with each unit mask and a few
// qualifiers, and the config and config1 that libpfm4 gives it.

#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print(const char *event, const char *mask, const char *qualifiers) {
    char name[256];
    snprintf(name, sizeof name, "%s::%s%s%s%s", getenv("LIBPFM_FORCE_PMU"), event, *mask ? ":" : "",
             mask, qualifiers);
    struct perf_event_attr attributes = {.size = sizeof attributes};
    pfm_perf_encode_arg_t encoding = {.attr = &attributes, .size = sizeof encoding};
    if (!pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding)) {
        printf("%s %#llx %#llx\n", name, (unsigned long long)attributes.config,
               (unsigned long long)attributes.config1);
    }
}

static void print_event(int index) {
    pfm_event_info_t event = {.size = sizeof event};
    pfm_get_event_info(index, PFM_OS_NONE, &event);
    print(event.name, "", "");
    for (int number = 0; number < event.nattrs; number++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        pfm_get_event_attr_info(index, number, PFM_OS_NONE, &mask);
        if (mask.type == PFM_ATTR_UMASK) {
            print(event.name, mask.name, number ? "" : ":c=3:i:e");
        }
    }
}

int main(void) {
    if (pfm_initialize()) {
        return 1;
    }
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (!pfm_get_pmu_info(id, &pmu) && !strcmp(pmu.name, getenv("LIBPFM_FORCE_PMU"))) {
            for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
                print_event(index);
            }
        }
    }
}
