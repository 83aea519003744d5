/* With LIBRARY, a library that starts the GPU in its constructor, as one with OpenMP offload code does.
 * Without, a program that uses it. */
#ifdef LIBRARY
#include "raw.h"

static hsa_queue_t *queue;

__attribute__((constructor)) static void prepare(void)
{
    start();
    queue = new_queue(64, HSA_QUEUE_TYPE_MULTI);
    launch(queue, 1000, no_signal);
}

void solve(void)
{
    launch(queue, 1001, no_signal);
    finish(queue);
}
#else
void solve(void);

int main(void)
{
    solve();
}
#endif
