// peak_memory COMMAND...: runs it and prints its peak resident memory in KiB.
// A child starts from its parent's peak, so the parent has to be as small as this.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    if (fork() == 0) {
        execv(argv[1], argv + 1);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (wait(&status) < 0 || getrusage(RUSAGE_CHILDREN, &usage)) return 2;
    printf("%ld\n", usage.ru_maxrss);
    return status != 0;
}
