td_library(td_codec)
target_link_libraries(td_codec PUBLIC td_base td_proto PRIVATE csv iberty)
td_use(td_codec PRIVATE libcrypto libdw libelf liblzma libxxhash libzstd yajl zlib)
