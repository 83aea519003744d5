/* As the first tool of a runtime, it makes that one of AMD's official builds, which offer their tables
 * to rocprofiler-register before they load any tool. It is opened with RTLD_LOCAL, as under Python. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int offer_directly(const char *library, void **tables);
int rocprofiler_register_library_api_table(const char *, void *, uint32_t, void **, uint64_t, uint64_t *);

static void import(void) {}

bool OnLoad(void *table)
{
    uint64_t id;
    /* As when the tracer is not in the global scope, and so is passed over. */
    int status = getenv("TRACER_IS_LATE") ? offer_directly("hsa", &table)
                                          : rocprofiler_register_library_api_table("hsa", import, 1, &table, 1, &id);
    const char *keeps_others = getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
    if (status == 0 && (!keeps_others || !strcmp(keeps_others, "0"))) {
        fputs("the runtime would load no other tool\n", stderr);
        exit(1);
    }
    return true;
}
