# One cmocka program per test_*.c.
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE td_gate td_worker)
  td_use(${name} PRIVATE cmocka)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
