// A tool of roctracer's kind, which listens through the one callback slot.
#include <roctx.h>
#include <stdio.h>

enum { MARK, PUSH, POP, START, STOP };

struct call {
    const char *message;
    roctx_range_id_t id;
};

static int listen(uint32_t domain, uint32_t operation, void *data) {
    const struct call *call = data;
    printf("domain %u, operation %u", domain, operation);
    if (operation == MARK || operation == PUSH || operation == START) printf(", %s", call->message);
    if (operation == START || operation == STOP) printf(", id %lu", (unsigned long)call->id);
    puts("");
    return 0;
}

int main(void) {
    roctxMark("before");
    roctxRegisterTracerCallback(listen);
    roctxMark("mark");
    roctxRangePush("pushed");
    roctxRangePop();
    roctxRangeStop(roctxRangeStart("started"));
    roctxRegisterTracerCallback(NULL);
    roctxMark("after");
}
