add_executable(copy_blocks copy_blocks.c)
target_link_libraries(copy_blocks PRIVATE td_store)
