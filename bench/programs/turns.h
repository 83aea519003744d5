// Makes timings on a noisy machine comparable.
#pragma once

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sched.h>
#include <string>
#include <vector>

// Stops the process, so that the benchmark can give the other variants a turn. The machine's speed changes within
// a tenth of a second, and this way all of them meet the same.
inline void await_turn()
{
    if (getenv("BENCH_TAKES_TURNS"))
        raise(SIGSTOP);
}

template <class Work>
double wall_ns(Work work)
{
    auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

// Gives the calling thread and the simulated GPU different cores, as a real GPU never waits for the host's.
// The threads that exist already stay free to run on any.
inline void keep_apart_from_the_gpu()
{
    cpu_set_t allowed;
    std::vector<int> cores;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed))
            cores.push_back(core);
    auto pin = [](pid_t thread, int core) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        sched_setaffinity(thread, sizeof one, &one);
    };
    for (const auto &thread : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        if (std::ifstream(thread.path() / "comm") >> name && name == "simgpu")
            pin(std::stoi(thread.path().filename()), cores.back());
    }
    pin(0, cores.front());
}
