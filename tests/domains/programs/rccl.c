// Plays RCCL. Each function prints its arguments and the errno that it found, then sets errno.
#include <errno.h>
#include <stddef.h>
#include <stdio.h>

#define REPORT(result, format, ...) \
    (printf("%s errno=%d " format "\n", __func__, errno, __VA_ARGS__), errno = 100 + result, result)

#ifndef COPY
#define COPY 1
#endif

int ncclGroupEnd(void) { return REPORT(0, "copy %d", COPY); }

int ncclAllReduce(void *from, void *to, size_t count, int type, int op, void *comm, void *stream) {
    return REPORT(1, "%p %p %zu %d %d %p %p", from, to, count, type, op, comm, stream);
}

int ncclSend(void *from, size_t count, int type, int peer, void *comm, void *stream) {
    return REPORT(2, "%p %zu %d %d %p %p", from, count, type, peer, comm, stream);
}

int ncclRecv(void *to, size_t count, int type, int peer, void *comm, void *stream) {
    return REPORT(3, "%p %zu %d %d %p %p", to, count, type, peer, comm, stream);
}

int ncclReduce(void *from, void *to, size_t count, int type, int op, int root, void *comm, void *stream) {
    return REPORT(4, "%p %p %zu %d %d %d %p %p", from, to, count, type, op, root, comm, stream);
}

// Like the real one, it is made of the library's other exports.
int ncclAllToAll(void *from, void *to, size_t count, int type, void *comm, void *stream) {
    ncclSend(from, count, type, 0, comm, stream);
    return ncclRecv(to, count, type, 0, comm, stream);
}
