# The XLA handlers, called from C. tests/hip adds those of ROCM.
add_library(stand_in_xla OBJECT layer.c stand_in_xla.c)
target_include_directories(stand_in_xla PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

add_executable(test_xla_handlers handlers.c)
target_link_libraries(test_xla_handlers PRIVATE stand_in_xla unmoat Threads::Threads)
add_test(NAME xla_handlers COMMAND test_xla_handlers)
