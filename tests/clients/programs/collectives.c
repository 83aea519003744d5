// Drives every GPU from one thread, as nccl-tests does. The packages have no headers.
#include <roctx.h>
#include <stdio.h>
#include <stdlib.h>

enum { GPUS = 2, STEPS = 3, FLOAT16 = 6, FLOAT32 = 7, SUM = 0 };

int hipSetDevice(int), hipMalloc(void **, size_t), hipStreamCreate(void **), hipStreamSynchronize(void *);
int ncclCommInitAll(void **, int, const int *), ncclCommDestroy(void *), ncclGroupStart(void), ncclGroupEnd(void);
int ncclAllReduce(const void *, void *, size_t, int type, int op, void *comm, void *stream);
int ncclAllGather(const void *, void *, size_t, int type, void *comm, void *stream);
int ncclSend(const void *, size_t, int type, int peer, void *comm, void *stream);
int ncclRecv(void *, size_t, int type, int peer, void *comm, void *stream);

static struct { void *in, *out, *stream; } gpus[GPUS];
static void *comms[GPUS];

static void check(int status) {
    if (status) {
        fprintf(stderr, "status %d\n", status);
        exit(1);
    }
}

static void reduce(int g) { check(ncclAllReduce(gpus[g].in, gpus[g].out, 1000, FLOAT32, SUM, comms[g], gpus[g].stream)); }
static void gather(int g) { check(ncclAllGather(gpus[g].in, gpus[g].out, 3000, FLOAT16, comms[g], gpus[g].stream)); }
static void fused(int g) { reduce(g), reduce(g); }

static void exchange(int g) {
    check(ncclRecv(gpus[g].out, 500, FLOAT32, 1 - g, comms[g], gpus[g].stream));
    check(ncclSend(gpus[g].in, 500, FLOAT32, 1 - g, comms[g], gpus[g].stream));
}

static void in_group(const char *name, void (*call)(int gpu)) {
    roctxRangePushA(name);
    check(ncclGroupStart());
    for (int g = 0; g < GPUS; g++) call(g);
    check(ncclGroupEnd());
    for (int g = 0; g < GPUS; g++) check(hipStreamSynchronize(gpus[g].stream));
    roctxRangePop();
}

int main(void) {
    for (int g = 0; g < GPUS; g++) {
        check(hipSetDevice(g));
        check(hipMalloc(&gpus[g].in, 1 << 20) || hipMalloc(&gpus[g].out, 1 << 20) || hipStreamCreate(&gpus[g].stream));
    }
    check(ncclCommInitAll(comms, GPUS, NULL));
    for (int step = 0; step < STEPS; step++) {
        in_group("reduce", reduce);
        in_group("gather", gather);
        in_group("exchange", exchange);
        in_group("fused", fused);
    }
    // With a process for each GPU there is no group. Simulated kernels do not wait for their peers.
    roctxRangePushA("alone");
    for (int g = 0; g < GPUS; g++) gather(g);
    for (int g = 0; g < GPUS; g++) check(hipStreamSynchronize(gpus[g].stream));
    roctxRangePop();
    for (int g = 0; g < GPUS; g++) check(ncclCommDestroy(comms[g]));
}
