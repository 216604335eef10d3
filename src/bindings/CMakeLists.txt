find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(unmoat_python MODULE
  arguments.c blockwise.c codecs.c comm.c comm_calls.c decoder.c dense.c devices.c experts.c int8.c
  linear.c module.c optimizers.c random.c request.c sparse.c sparse_algebra.c sparse_structure.c
  stopwatch.c timing.c xla.c)
target_include_directories(unmoat_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_compile_definitions(unmoat_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(unmoat_python PRIVATE unmoat_objects)
# Our calls must reach our own copy of the library, even in a process that has loaded another.
target_link_options(unmoat_python PRIVATE LINKER:-Bsymbolic)
set_target_properties(unmoat_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so)

install(TARGETS unmoat_python LIBRARY DESTINATION unmoat COMPONENT python)
# For callers' own kernels.
install(FILES ${PROJECT_SOURCE_DIR}/include/unmoat/channel.h ${PROJECT_SOURCE_DIR}/include/unmoat/philox.h
        DESTINATION unmoat/include/unmoat COMPONENT python)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/unmoat/channel DESTINATION unmoat/include/unmoat COMPONENT python)

# The Python tests compile this themselves; a target gives clang-tidy its flags.
if(UNMOAT_TESTS)
  add_library(fake_hip OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/python/fake_hip.c)
  target_include_directories(fake_hip PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
endif()
