# cmake -S examples -B target/examples -DCMAKE_CXX_COMPILER=hipcc && cmake --build target/examples
cmake_minimum_required(VERSION 3.18)

# Before `project`, so that CMake's test of the compiler works on a machine without a GPU.
set(GPU_TARGET gfx90a CACHE STRING "The GPU architecture to compile for")
string(APPEND CMAKE_CXX_FLAGS " --offload-arch=${GPU_TARGET}")

project(roctx_rtl_examples LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

# An installed roctx-rtl is found through CMAKE_PREFIX_PATH; otherwise this checkout's build is used.
find_library(ROCTX_RTL_LIBRARY roctx_rtl PATHS ${PROJECT_SOURCE_DIR}/../target/release REQUIRED)
find_package(Threads REQUIRED)

foreach(example selective_region pause_resume pause_in_region pause_before_region resume_after_region
                api_tour prefill_decode)
  add_executable(${example} ${example}.hip)
  set_source_files_properties(${example}.hip PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xhip)
  target_include_directories(${example} PRIVATE ../include)
  target_link_libraries(${example} PRIVATE ${ROCTX_RTL_LIBRARY} Threads::Threads)
endforeach()

target_link_libraries(api_tour PRIVATE hsa-runtime64)
