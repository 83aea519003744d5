// Scope guards for roctx. They need C++11 and nothing but roctx.h.

#ifndef ROCTX_RTL_HPP
#define ROCTX_RTL_HPP

#include <string>

#include "roctx.h"

// A guard without a name ends at once, which is never what was meant.
#if __cplusplus >= 201703L && __has_cpp_attribute(nodiscard) >= 201907L && \
    (__cplusplus >= 202002L || !defined(__clang__))
#define ROCTX_RTL_NEEDS_A_NAME [[nodiscard]]
#else
#define ROCTX_RTL_NEEDS_A_NAME
#endif

namespace roctx {

// A range on this thread's stack, from here to the end of the scope.
class ScopedRange {
public:
    ROCTX_RTL_NEEDS_A_NAME explicit ScopedRange(const char *name) noexcept { roctxRangePushA(name); }
    ROCTX_RTL_NEEDS_A_NAME explicit ScopedRange(const std::string &name) noexcept : ScopedRange(name.c_str()) {}
    ~ScopedRange() { roctxRangePop(); }

    ScopedRange(const ScopedRange &) = delete;
    ScopedRange &operator=(const ScopedRange &) = delete;
};

// A range that lasts as long as its owner. It can be moved, also to another thread.
class UniqueRange {
public:
    UniqueRange() noexcept = default;
    ROCTX_RTL_NEEDS_A_NAME explicit UniqueRange(const char *name) noexcept : id_(roctxRangeStartA(name)) {}
    ROCTX_RTL_NEEDS_A_NAME explicit UniqueRange(const std::string &name) noexcept : UniqueRange(name.c_str()) {}
    ~UniqueRange() { stop(); }

    UniqueRange(UniqueRange &&other) noexcept : id_(other.id_) { other.id_ = 0; }
    UniqueRange &operator=(UniqueRange &&other) noexcept {
        if (this != &other) {
            stop();
            id_ = other.id_;
            other.id_ = 0;
        }
        return *this;
    }

    // Ends the range early.
    void stop() noexcept {
        if (id_ != 0) roctxRangeStop(id_);
        id_ = 0;
    }

private:
    roctx_range_id_t id_ = 0;  // No range has this id.
};

// Pauses recording until the end of the scope: for one thread, or for all if `thread` is 0.
class ScopedPause {
public:
    ROCTX_RTL_NEEDS_A_NAME explicit ScopedPause(roctx_thread_id_t thread = 0) noexcept : thread_(thread) {
        roctxProfilerPause(thread_);
    }
    ~ScopedPause() { roctxProfilerResume(thread_); }

    ScopedPause(const ScopedPause &) = delete;
    ScopedPause &operator=(const ScopedPause &) = delete;

private:
    roctx_thread_id_t thread_;
};

// The reverse, for a program that starts paused: records until the end of the scope.
class ScopedResume {
public:
    ROCTX_RTL_NEEDS_A_NAME explicit ScopedResume(roctx_thread_id_t thread = 0) noexcept : thread_(thread) {
        roctxProfilerResume(thread_);
    }
    ~ScopedResume() { roctxProfilerPause(thread_); }

    ScopedResume(const ScopedResume &) = delete;
    ScopedResume &operator=(const ScopedResume &) = delete;

private:
    roctx_thread_id_t thread_;
};

}  // namespace roctx

#undef ROCTX_RTL_NEEDS_A_NAME

#endif
