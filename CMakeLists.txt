cmake_minimum_required(VERSION 3.25)

file(STRINGS include/unmoat/core.h version_lines REGEX "^#define UM_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version_lines}")
list(JOIN version "." version)
project(unmoat VERSION ${version} LANGUAGES C)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Unmoat supports only Linux so far, not ${CMAKE_SYSTEM_NAME}")
endif()

option(BUILD_SHARED_LIBS "Build a shared library rather than a static one" ON)
option(UNMOAT_PYTHON "Build the Python extension" OFF)
option(UNMOAT_TESTS "Build the C tests and examples" OFF)
option(UNMOAT_SANITIZE "Build host code with ASan and UBSan" OFF)
option(UNMOAT_SANITIZE_THREADS "Build host code with ThreadSanitizer" OFF)
option(UNMOAT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${UNMOAT_WERROR})

# A fused multiply-add would change the codecs' bits, so it happens only where written out,
# and in the dense products.
add_compile_options(-Wall -Wextra -Wshadow -Wno-unused-parameter -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
if(UNMOAT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=address,undefined)
elseif(UNMOAT_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -g1)
  add_link_options(-fsanitize=thread)
endif()

find_package(Threads REQUIRED)

# The library, the Python extension and the tests all link these objects.
add_library(unmoat_objects OBJECT
  src/check/int8_answers.c
  src/check/known_answers.c
  src/core/status.c
  src/core/tensor.c
  src/device/copy.c
  src/device/cpu.c
  src/device/device.c
  src/device/memory.c
  src/device/operation.c
  src/device/scan.c
  src/quant/api.c
  src/quant/blockwise_api.c
  src/quant/cast_api.c
  src/quant/codebook.c
  src/quant/mx_reference.c
  src/quant/packed.c
  src/quant/reference.c
  src/quant/swizzle_api.c
  src/linear/api.c
  src/linear/reference.c
  src/int8/checks.c
  src/int8/codec_api.c
  src/int8/linear_api.c
  src/int8/reference.c
  src/optim/api.c
  src/optim/reference.c
  src/moe/api.c
  src/moe/checks.c
  src/moe/grouped_api.c
  src/moe/reference.c
  src/moe/route_api.c
  src/xla/handlers.c
  src/xla/operations.c
  src/xla/request.c)
target_include_directories(unmoat_objects PUBLIC include src)
target_link_libraries(unmoat_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
include(cmake/cpu.cmake)
include(cmake/random.cmake)
include(cmake/decoder.cmake)
include(cmake/dense.cmake)
include(cmake/sparse.cmake)
include(cmake/comm.cmake)
include(cmake/gpu.cmake)
include(cmake/hip.cmake)
include(cmake/opencl.cmake)

add_library(unmoat $<TARGET_OBJECTS:unmoat_objects>)
add_library(unmoat::unmoat ALIAS unmoat)
target_include_directories(unmoat PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(unmoat PRIVATE -pthread ${CMAKE_DL_LIBS} m)
set_target_properties(unmoat PROPERTIES VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR})

if(UNMOAT_PYTHON)
  add_subdirectory(src/bindings)
endif()
include(cmake/install.cmake)
if(UNMOAT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
