// Uses each scope guard. The marks named "paused" are not to be recorded.
#include <roctx.hpp>

#include <stdexcept>
#include <thread>
#include <utility>

static void fail() {
    roctx::ScopedRange range(std::string("thrown"));
    roctx::ScopedPause pause;
    roctxMark("paused");
    {
        roctx::ScopedResume resume;
        roctxMark("resumed");
    }
    roctxMark("paused");
    throw std::runtime_error("out of the scope");
}

int main() {
    roctx::ScopedRange outer("outer");
    try {
        fail();
    } catch (const std::runtime_error &) {
        roctxMark("caught");
    }

    roctx::UniqueRange range("replaced");
    range = roctx::UniqueRange("moved");
    std::thread([](roctx::UniqueRange) { roctxMark("worker"); }, std::move(range)).join();
    range.stop();
    roctxMark("joined");
}
