add_executable(migrate_from migrate_from.c)
target_link_libraries(migrate_from PRIVATE td_store)
