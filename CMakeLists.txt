cmake_minimum_required(VERSION 3.20)
project(tracedock VERSION 0.1.0 LANGUAGES C CXX)

option(TRACEDOCK_WERROR "Treat compiler warnings as errors" OFF)
set(TRACEDOCK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17) # for gate/stats/student.cpp
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

add_compile_definitions(_GNU_SOURCE TD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes>)
if(TRACEDOCK_WERROR)
  add_compile_options(-Werror)
endif()
if(TRACEDOCK_SANITIZE)
  # -O1 -g1 compiles much faster, and reports still have their functions and lines.
  add_compile_options(-O1 -g1 -fsanitize=${TRACEDOCK_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TRACEDOCK_SANITIZE})
  # With GCC's shared runtimes UBSan ignores log_path, where the tests collect the findings.
  add_link_options("$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
endif()

include(cmake/hardening.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# td_use(TARGET SCOPE PACKAGE...) links TARGET to system libraries, named as pkg-config knows them.
function(td_use target scope)
  foreach(package IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER "${package}" name)
    if(NOT TARGET PkgConfig::${name})
      pkg_check_modules(${name} REQUIRED IMPORTED_TARGET GLOBAL ${package})
    endif()
    target_link_libraries(${target} ${scope} PkgConfig::${name})
  endforeach()
endfunction()

# td_library(TARGET) makes a library of every C file in and below the current folder.
function(td_library target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
endfunction()

# td_embed(TARGET GLOB HEADER ARRAY [SHA256]) compiles text files into TARGET. HEADER declares ARRAY,
# whose rows are a file's name without its extension, its text and, if asked, its SHA-256 in hex.
# The last row is all NULL.
function(td_embed target glob header array)
  file(GLOB files CONFIGURE_DEPENDS ${glob})
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  string(REGEX MATCH "[^ ]+$" name "${array}")
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DHEADER=${header} -DARRAY=${array}
            -DCHECKSUM=${ARGN} -DOUTPUT=${output} -P ${script}
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

# In the order of docs/architecture.md: a folder uses only those before it.
foreach(folder base proto schema codec store transport recipe export gate worker server cli)
  add_subdirectory(${folder})
endforeach()
if(TRACEDOCK_SANITIZE)
  # Not in the ordinary build, where it would hide a missing #include.
  foreach(target td_base td_codec td_store td_transport td_export td_gate td_worker td_server tracedock)
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:<glib.h$<ANGLE-R>>")
  endforeach()
else()
  include(cmake/packaging.cmake)
endif()

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/migrate_from)
  add_subdirectory(tests/copy_blocks)
endif()
