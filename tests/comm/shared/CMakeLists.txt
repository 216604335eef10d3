add_executable(test_reduce reduce.c)
target_link_libraries(test_reduce PRIVATE unmoat_objects)
add_test(NAME comm_reduce COMMAND test_reduce)

add_executable(test_shared_memory engine.c)
target_link_libraries(test_shared_memory PRIVATE unmoat Threads::Threads)
add_test(NAME comm_shared_memory COMMAND test_shared_memory)
