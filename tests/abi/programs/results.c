// Prints what each function returns.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <roctx.h>
#include <stdio.h>
#include <unistd.h>

#define SHOW(call) printf("%s = %ld\n", #call, (long)(call))

static void *on_another_thread(void *id) {
    SHOW(roctxRangePop());
    SHOW(roctxRangePushA("other thread"));
    SHOW(roctxRangePop());
    SHOW(roctxRangeStartA("third"));
    roctxRangeStop(*(roctx_range_id_t *)id);
    return NULL;
}

int main(void) {
    errno = EDOM;
    roctxMarkA("the first call, which sets everything up");
    SHOW(errno == EDOM);

    SHOW(roctx_version_major());
    SHOW(roctx_version_minor());

    SHOW(roctxRangePushA("outer"));
    SHOW((roctxRangePush)("inner"));
    roctx_range_id_t first;
    SHOW(first = roctxRangeStartA("first"));
    SHOW((roctxRangeStart)("second"));
    pthread_t thread;
    pthread_create(&thread, NULL, on_another_thread, &first);
    pthread_join(thread, NULL);
    SHOW(roctxRangePop());
    SHOW(roctxRangePop());
    SHOW(roctxRangePop());
    SHOW(roctxRangePushA("after too many pops"));
    SHOW(roctxRangeStartA("fourth"));

    roctx_thread_id_t tid;
    SHOW(roctxGetThreadId(&tid));
    SHOW(tid == (roctx_thread_id_t)gettid());
    SHOW(roctxProfilerResume(0));
    SHOW(roctxProfilerPause(0));
    SHOW(roctxProfilerPause(tid));
    SHOW(roctxRangePushA("while paused"));
    SHOW(roctxProfilerResume(tid));

    // AMD's own example passes a handle that it has made up.
    const uint64_t agent = 0xdeadbeef;
    char before[16], after[16];
    pthread_getname_np(pthread_self(), before, sizeof before);
    SHOW(roctxNameOsThread("main thread"));
    pthread_getname_np(pthread_self(), after, sizeof after);
    SHOW(__builtin_strcmp(before, after));
    SHOW(roctxNameHsaAgent("agent", (const struct hsa_agent_s *)&agent));
    SHOW(roctxNameHipDevice("device", 0));
    SHOW(roctxNameHipStream("null stream", NULL));
}
