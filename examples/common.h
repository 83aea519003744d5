// What the examples share: error checking and a scoped range.
#pragma once

#include <hip/hip_runtime.h>
#include <roctx.h>

#include <cstdio>
#include <cstdlib>
#include <string>

inline void check(hipError_t status) {
    if (status != hipSuccess) {
        fprintf(stderr, "HIP failed: %s\n", hipGetErrorName(status));
        exit(1);
    }
}

// A range that lasts as long as its scope. roctx has two styles of range, and both select alike.
class Range {
public:
    static inline bool push_pop = false;

    explicit Range(const std::string &name) {
        if (push_pop)
            roctxRangePush(name.c_str());
        else
            id = roctxRangeStart(name.c_str());
    }
    Range(const Range &) = delete;
    ~Range() {
        if (push_pop)
            roctxRangePop();
        else
            roctxRangeStop(id);
    }

private:
    roctx_range_id_t id = 0;
};

inline void choose_range_style(int argc, char **argv) {
    Range::push_pop = argc == 2 && std::string(argv[1]) == "--push-pop";
    if (argc > 1 && !Range::push_pop) {
        fprintf(stderr, "usage: %s [--push-pop]\n", argv[0]);
        exit(2);
    }
}

// To roctxProfilerPause and roctxProfilerResume.
constexpr roctx_thread_id_t all_threads = 0;
