td_library(td_gate)
td_embed(td_gate report/style.css export/page.h "struct td_page_file td_report_style")
td_embed(td_gate report/plot.js export/page.h "struct td_page_file td_report_script")
target_link_libraries(td_gate PUBLIC td_export)

# Only Boost's headers are used.
find_package(Boost 1.74 CONFIG REQUIRED)
target_sources(td_gate PRIVATE stats/student.cpp)
target_link_libraries(td_gate PRIVATE Boost::headers)
