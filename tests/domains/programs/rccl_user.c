// Calls RCCL with made-up pointers, twice over, and prints each result and errno.
#include <errno.h>
#include <stddef.h>
#include <stdio.h>

int ncclGroupEnd(void);
int ncclAllReduce(long, long, size_t, int, int, long, long);
int ncclReduce(long, long, size_t, int, int, int, long, long);
int ncclAllToAll(long, long, size_t, int, long, long);
int ncclRecv(long, size_t, int, int, long, long);
// Its ints are declared wide, to put rubbish into the half of a register that is undefined.
int ncclSend(long, size_t, long, long, long, long);

#define CALL(call)                                \
    do {                                          \
        errno = __LINE__;                         \
        int result = call;                        \
        printf("-> %d errno=%d\n", result, errno); \
    } while (0)

int run(void) {
    for (int round = 0; round < 2; round++) {
        CALL(ncclAllReduce(1, 2, 1L << 33, 9, 4, 0xc0, 0x50));
        CALL(ncclReduce(1, 2, 3, 77, 2, 5, 0xc0, 0));
        CALL(ncclSend(1, 10, 0xbad00000007, 0xbad00000003, 0xc0, 0x50));
        CALL(ncclRecv(2, 20, 0, -1, 0xc0, 0x60));
        CALL(ncclAllToAll(1, 2, 30, 6, 0xc0, 0x50));
        CALL(ncclGroupEnd());
    }
    return 0;
}

int tail_call(void) { return ncclGroupEnd(); }

int main(void) { return run(); }
