cmake_minimum_required(VERSION 3.16)
project(users C CXX)

find_package(roctx_rtl 0.1 REQUIRED)
add_executable(guards guards.cpp)
target_link_libraries(guards PRIVATE roctx_rtl::roctx_rtl -pthread)

find_package(rocprofiler-sdk-roctx REQUIRED)
add_executable(amd_style amd_style.c)
target_link_libraries(amd_style PRIVATE rocprofiler-sdk-roctx::rocprofiler-sdk-roctx)
