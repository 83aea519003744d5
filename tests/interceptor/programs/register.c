/* A stand-in for rocprofiler-register: it hands each table to the library that ROCP_TOOL_LIBRARIES names. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

int offer_directly(const char *library, void **tables)
{
    enum { SUCCESS, NO_TOOLS };
    const char *sdk = getenv("ROCP_TOOL_LIBRARIES");
    if (!sdk)
        return NO_TOOLS;
    ((void (*)(const char *, void **))dlsym(dlopen(sdk, RTLD_NOW), "take_tables"))(library, tables);
    return SUCCESS;
}

int rocprofiler_register_library_api_table(const char *library, void *import, uint32_t version, void **tables,
                                           uint64_t count, uint64_t *id)
{
    return offer_directly(library, tables);
}
