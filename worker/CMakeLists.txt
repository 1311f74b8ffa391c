td_library(td_worker)
target_link_libraries(td_worker PUBLIC td_store td_transport)
td_use(td_worker PRIVATE libmicrohttpd)
