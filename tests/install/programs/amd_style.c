// Written for AMD's library.
#include <rocprofiler-sdk-roctx/roctx.h>

int main(void) {
    roctx_thread_id_t thread;
    roctxRangePush("outer");
    return roctxGetThreadId(&thread) + roctxRangePop();
}
