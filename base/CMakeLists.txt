td_library(td_base)
target_link_libraries(td_base PUBLIC Threads::Threads m)
td_use(td_base PUBLIC glib-2.0 libcjson)
td_use(td_base PRIVATE libarchive libcrypto libxxhash libzstd zlib)
