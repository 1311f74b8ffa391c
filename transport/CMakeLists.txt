td_library(td_transport)
target_link_libraries(td_transport PUBLIC td_store)
td_use(td_transport PUBLIC rdkafka)
td_use(td_transport PRIVATE libcurl libzstd)
