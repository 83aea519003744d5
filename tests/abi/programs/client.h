/* Written against AMD's headers, for C and C++ alike. HEADER names the one to include. */
#include HEADER
#include HEADER

#if ROCTX_VERSION_MAJOR < 1 || !defined(roctxMark) || !defined(roctxRangePush) || !defined(roctxRangeStart)
#error "AMD's macros are missing"
#endif

#ifdef ROCTX_IS_ROCPROFILER_SDK
#include <rocprofiler-sdk-roctx/defines.h>
#include <rocprofiler-sdk-roctx/types.h>
#include <rocprofiler-sdk-roctx/version.h>
#if ROCTX_VERSION < 400
#error "the version is too low for a check that AMD's header passes"
#endif
#endif

/* The types of HSA and HIP, as their own headers define them. */
typedef struct hsa_agent_s {
    uint64_t handle;
} hsa_agent_t;
typedef struct ihipStream_t *hipStream_t;

int main(void) {
    /* Assigning these checks each signature exactly. */
    void (*mark)(const char *) = roctxMarkA;
    int (*push)(const char *) = roctxRangePushA;
    int (*pop)(void) = roctxRangePop;
    roctx_range_id_t (*start)(const char *) = roctxRangeStartA;
    void (*stop)(uint64_t) = roctxRangeStop;
    uint32_t (*major)(void) = roctx_version_major;
    uint32_t (*minor)(void) = roctx_version_minor;
    int (*get_thread_id)(roctx_thread_id_t *) = roctxGetThreadId;
    int (*pause)(uint64_t) = roctxProfilerPause;
    int (*resume)(uint64_t) = roctxProfilerResume;
    int (*name_thread)(const char *) = roctxNameOsThread;
    int (*name_agent)(const char *, const hsa_agent_t *) = roctxNameHsaAgent;
    int (*name_device)(const char *, int) = roctxNameHipDevice;
    int (*name_stream)(const char *, const struct ihipStream_t *) = roctxNameHipStream;

    roctx_thread_id_t tid;
    hsa_agent_t agent = {1};
    hipStream_t stream = NULL;
    mark("mark");
    roctxMark("macro");
    stop(start("started"));
    stop(roctxRangeStart("macro"));
    return push("pushed") || roctxRangePush("macro") != 1 || pop() != 1 || pop() || get_thread_id(&tid) ||
           pause(tid) || resume(tid) || name_thread("thread") || name_agent("agent", &agent) ||
           name_device("device", 0) || name_stream("stream", stream) || major() != ROCTX_VERSION_MAJOR ||
           minor() != ROCTX_VERSION_MINOR;
}
