#include "gate/search/code.h"

#include "codec/metrics/names.h"

#include <glib.h>

/* Patterns with * and ?, each list ended by NULL. */
static const char *const system_libraries[] = {
    "libc.so*",  "libc-*",      "ld-*",         "libm.so*",
    "libm-*",    "libpthread*", "libstdc++*",   "libc++*",
    "libgcc_s*", "libstd-*",    "libjemalloc*", "libtcmalloc*",
    "[kernel*",  "[vdso*",      "vmlinux*",     "*.ko",
    NULL};

/* They are linked or compiled into the program's own file. */
static const char *const system_functions[] = {"malloc",
                                               "calloc",
                                               "realloc",
                                               "free",
                                               "cfree",
                                               "_int_*alloc",
                                               "_int_free*",
                                               "memcpy",
                                               "memmove",
                                               "memset",
                                               "memcmp",
                                               "memchr",
                                               "strlen",
                                               "strcmp",
                                               "strcpy",
                                               "strchr",
                                               "__mem*",
                                               "__str*",
                                               "__libc_*",
                                               "_start",
                                               "start_thread",
                                               "*@plt",
                                               "operator new*",
                                               "operator delete*",
                                               "__gnu_cxx::*",
                                               "__cxa_*",
                                               "core::*",
                                               "<core::*",
                                               "alloc::*",
                                               "<alloc::*",
                                               "<std::*",
                                               "hashbrown::*",
                                               "__rust_*",
                                               "__rdl_*",
                                               "aeshashbody",
                                               "cmpbody",
                                               "memeqbody",
                                               "indexbytebody",
                                               "countbody",
                                               "gcWriteBarrier*",
                                               "gogo",
                                               "type:.*",
                                               NULL};

static const char *const go_packages[] = {
    "bufio",  "bytes",   "cmp",    "compress", "container", "context", "crypto",  "encoding",
    "errors", "fmt",     "hash",   "internal", "io",        "maps",    "math",    "net",
    "os",     "reflect", "regexp", "runtime",  "slices",    "sort",    "strconv", "strings",
    "sync",   "syscall", "time",   "unicode",  NULL};

static bool matches_any(const char *const *patterns, const char *text)
{
    while (*patterns && !g_pattern_match_simple(*patterns, text))
        patterns++;
    return *patterns != NULL;
}

static bool is_in_go_package(const char *function)
{
    size_t length = strcspn(function, "./");
    g_autofree char *package = g_strndup(function, length);
    return function[length] && g_strv_contains(go_packages, package);
}

bool td_is_system_code(const char *library, const char *function)
{
    return matches_any(system_libraries, library) || matches_any(system_functions, function) ||
           is_in_go_package(function) || td_is_standard_function(td_str(function));
}

bool td_is_entry_point(const char *function)
{
    return matches_any((const char *const[]){"main", "main.main", "*::main", NULL}, function);
}

bool td_is_collector(const char *function)
{
    static const char *const roots[] = {"runtime.gcBgMarkWorker*", "runtime.bgsweep",
                                        "runtime.bgscavenge", "runtime.mcall", NULL};
    return g_str_has_prefix(function, "runtime.") && matches_any(roots, function);
}

bool td_is_collected_allocation(const char *function)
{
    return g_str_equal(function, "runtime.mallocgc");
}
