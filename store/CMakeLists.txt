td_library(td_store)
target_link_libraries(td_store PUBLIC td_codec PRIVATE td_schema)
td_use(td_store PUBLIC libpq)
td_use(td_store PRIVATE libxxhash libzstd)
