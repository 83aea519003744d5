// A program that marks its own `read` and `malloc`, which the library then calls too.
#include <roctx.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t);

ssize_t read(int fd, void *buffer, size_t bytes) {
    roctxRangePush("read");
    ssize_t result = syscall(SYS_read, fd, buffer, bytes);
    roctxRangePop();
    return result;
}

void *malloc(size_t bytes) {
    static _Thread_local volatile int is_inside;
    if (!is_inside++) roctxMark("malloc");
    is_inside--;
    return __libc_malloc(bytes);
}

int main(void) {
    char byte;
    for (int round = 0; round < 20000; round++) {
        roctxRangePush("step");
        void *volatile block = malloc(1);
        free(block);
        if (read(0, &byte, 0)) return 1;
        roctxRangePop();
    }
}
