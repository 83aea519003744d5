// Two threads launch every kernel, each on its own stream. Only the main thread opens ranges, and
// they select the kernels of both.
//
//   rtl trace -- ./selective_region                       A to G
//   rtl trace -r Region1 -- ./selective_region            B C D F
//   rtl trace -r Region2,Region3 -- ./selective_region    C E
#include <pthread.h>

#include <optional>
#include <thread>

#include "letters.h"

// The calling thread and a worker, in lockstep.
class TwoThreads {
public:
    TwoThreads() {
        pthread_barrier_init(&barrier, nullptr, 2);
        for (hipStream_t &stream : streams) check(hipStreamCreate(&stream));
        roctxNameOsThread("main");
        worker = std::thread([this] {
            roctxNameOsThread("worker");
            while (take_turn(streams[1])) {}
        });
    }

    ~TwoThreads() {
        next.reset();
        take_turn(streams[0]);
        worker.join();
        check(hipDeviceSynchronize());
    }

    // Returns when both threads have launched the kernel.
    void launch(Letter letter) {
        next = letter;
        take_turn(streams[0]);
    }

private:
    bool take_turn(hipStream_t stream) {
        pthread_barrier_wait(&barrier);
        if (!next) return false;
        ::launch(*next, stream);
        pthread_barrier_wait(&barrier);
        return true;
    }

    pthread_barrier_t barrier;
    hipStream_t streams[2];
    std::optional<Letter> next;
    std::thread worker;
};

int main(int argc, char **argv) {
    choose_range_style(argc, argv);
    TwoThreads both;

    both.launch(A);
    {
        Range region1("Region1");
        both.launch(B);
        {
            Range region2("Region2");
            both.launch(C);
        }
        both.launch(D);
    }
    {
        Range region3("Region3");
        both.launch(E);
    }
    {
        Range region1("Region1");
        both.launch(F);
    }
    both.launch(G);
}
