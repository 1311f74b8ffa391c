/* Mostly that is the linkage name, demangled. But GCC gives none to a C++ function that other files
 * cannot call: one that is static or in an anonymous namespace, most lambdas, and each template
 * instantiated with these. Their names are put together here, as the demangler would print them. */
#include "codec/symbols/lines/function_name.h"

#include "codec/core/table.h"
#include "codec/symbols/demangle.h"
#include "codec/symbols/lines/spelling.h"

#include <dwarf.h>
#include <inttypes.h>

// NOLINTBEGIN(misc-no-recursion): types nest, to MAX_NESTING

enum {
    MAX_NESTING = 100,
    MAX_STEPS = 100000, /* entries read for one name */
    MAX_LINKS = 16,
    GCC_NUMBERING_BY_SIGNATURE = 13,
};

struct printer {
    struct td_units *units;
    GString *out;
    unsigned depth, steps;
    bool numbers_by_signature; /* lambdas; older compilers count all of a function's */
    const void *auto_type; /* in a generic lambda's parameter, the entry of what `auto` became */
    const char *auto_name;
    size_t empty_pack_at; /* in `out`; after one, the demangler prints ">>" without a space */
};

struct qualifiers {
    bool is_const, is_volatile;
};

static void put_type(struct printer *printer, Dwarf_Die *type, const char *declarator);
static void put_qualified(struct printer *printer, Dwarf_Die *die);

static bool step(struct printer *printer)
{
    if (printer->depth > MAX_NESTING || printer->out->len > TD_MAX_TEXT)
        printer->steps = MAX_STEPS;
    return ++printer->steps < MAX_STEPS;
}

static void put(struct printer *printer, const char *text)
{
    g_string_append_len(printer->out, text, (gssize)strnlen(text, TD_MAX_TEXT));
}

/* NULL if there is no such link. `to` may be `from`. */
static Dwarf_Die *follow(Dwarf_Die *from, unsigned link, Dwarf_Die *to)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(from, link, &attribute), to);
}

/* NULL for void. */
static Dwarf_Die *type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    return follow(die, DW_AT_type, type);
}

static Dwarf_Die declaration_of(Dwarf_Die *die)
{
    Dwarf_Die at = *die, next;
    for (int i = 0; i < MAX_LINKS && (follow(&at, DW_AT_abstract_origin, &next) ||
                                      follow(&at, DW_AT_specification, &next) ||
                                      follow(&at, DW_AT_signature, &next));
         i++)
        at = next;
    return at;
}

static const char *linkage_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute) ||
                   dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute)
               ? dwarf_formstring(&attribute)
               : NULL;
}

static const char *plain_name(Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    return name ? name : "";
}

/* Without its first and last bytes, which are those of a name that was wrapped around it. */
static void put_demangled(struct printer *printer, const char *name, size_t first, size_t last)
{
    struct td_arena arena = td_arena_make(printer->units->heap);
    struct td_bytes text = td_bytes_skip(td_str(td_demangle(&arena, name)), first);
    g_string_append_len(printer->out, (const char *)text.data,
                        (gssize)(text.size - MIN(last, text.size)));
    td_arena_free(&arena);
}

/* Moves past typedefs, which no mangled name has, and past qualifiers. */
static Dwarf_Die *peel(struct printer *printer, Dwarf_Die *type, struct qualifiers *qualifiers)
{
    for (; type && step(printer); type = type_of(type, type)) {
        int tag = dwarf_tag(type);
        qualifiers->is_const |= tag == DW_TAG_const_type;
        qualifiers->is_volatile |= tag == DW_TAG_volatile_type;
        if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type && tag != DW_TAG_typedef &&
            tag != DW_TAG_restrict_type)
            break;
    }
    return type;
}

static const char *qualifier_text(struct qualifiers qualifiers)
{
    static const char *const texts[2][2] = {{"", " volatile"}, {" const", " const volatile"}};
    return texts[qualifiers.is_const][qualifiers.is_volatile];
}

static void put_comma(struct printer *printer, int *count)
{
    if ((*count)++)
        put(printer, ", ");
}

/* Finds the first type parameter after `after`, which may be NULL, that has another name. GCC
 * lists those of a generic lambda twice. */
static bool next_auto(struct printer *printer, Dwarf_Die *function, const char *after,
                      Dwarf_Die *found)
{
    TD_EACH_CHILD(child, function) {
        if (!step(printer) || dwarf_tag(&child) != DW_TAG_template_type_parameter)
            return false;
        *found = child;
        if (!after || strcmp(plain_name(&child), after) > 0)
            return true;
    }
    return false;
}

/* A parameter of a generic lambda as it was declared: "auto:1 const&". `seen` counts the autos. */
static void put_generic(struct printer *printer, Dwarf_Die *function, Dwarf_Die *type,
                        const char **last_auto, int *seen)
{
    Dwarf_Die parameter, actual;
    struct qualifiers ignored = {0};
    if (!next_auto(printer, function, *last_auto, &parameter) ||
        !peel(printer, type_of(&parameter, &actual), &ignored)) {
        put_type(printer, type, "");
        return;
    }
    int tag = dwarf_tag(&actual);
    g_autofree char *name =
        g_strdup_printf("auto:%d%s", *seen + 1, tag == DW_TAG_reference_type ? "&&" : "");
    printer->auto_type = actual.addr;
    printer->auto_name = name;
    put_type(printer, type, "");
    if (!printer->auto_type) {
        *last_auto = plain_name(&parameter);
        ++*seen;
    }
    printer->auto_type = NULL;
}

struct parameters {
    int count, autos;
    bool as_declared; /* of a lambda */
    const char *last_auto;
    struct qualifiers of_this;
};

static void put_parameter_list(struct printer *printer, Dwarf_Die *function,
                               struct parameters *list)
{
    printer->depth++;
    TD_EACH_CHILD(child, function) {
        if (!step(printer))
            break;
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_GNU_formal_parameter_pack)
            put_parameter_list(printer, &child, list);
        /* A definition can have the dots twice. */
        if (tag == DW_TAG_unspecified_parameters && !g_str_has_suffix(printer->out->str, "...")) {
            put_comma(printer, &list->count);
            put(printer, "...");
        }
        if (tag != DW_TAG_formal_parameter)
            continue;
        Dwarf_Die memory;
        struct qualifiers ignored = {0};
        Dwarf_Die *type = peel(printer, type_of(&child, &memory), &ignored);
        if (dwarf_hasattr(&child, DW_AT_artificial)) {
            if (type && dwarf_tag(type) == DW_TAG_pointer_type)
                peel(printer, type_of(type, type), &list->of_this);
            continue;
        }
        put_comma(printer, &list->count);
        if (list->as_declared)
            put_generic(printer, function, type, &list->last_auto, &list->autos);
        else
            put_type(printer, type, "");
    }
    printer->depth--;
}

/* "(int, char) const" */
static void put_parameters(struct printer *printer, Dwarf_Die *function)
{
    struct parameters list = {0};
    put(printer, "(");
    put_parameter_list(printer, function, &list);
    put(printer, ")");
    put(printer, qualifier_text(list.of_this));
    if (dwarf_hasattr(function, DW_AT_reference))
        put(printer, " &");
    if (dwarf_hasattr(function, DW_AT_rvalue_reference))
        put(printer, " &&");
}

static void put_bounds(struct printer *printer, Dwarf_Die *array)
{
    TD_EACH_CHILD(range, array) {
        if (!step(printer))
            break;
        if (dwarf_hasattr(&range, DW_AT_upper_bound))
            g_string_append_printf(printer->out, "[%" PRIu64 "]",
                                   td_die_number(&range, DW_AT_upper_bound) + 1);
        else
            put(printer, "[]");
    }
}

/* A function or an array, which go around their declarator: "int (*)(char)", "int (&) [3]". */
static void put_around(struct printer *printer, Dwarf_Die *type, const char *qualifiers,
                       const char *declarator)
{
    Dwarf_Die inner;
    bool is_array = dwarf_tag(type) == DW_TAG_array_type;
    put_type(printer, type_of(type, &inner), "");
    if (!g_str_has_suffix(printer->out->str, qualifiers))
        put(printer, qualifiers);
    put(printer, " ");
    if (*declarator)
        g_string_append_printf(printer->out, is_array ? "(%s) " : "(%s)",
                               declarator + (*declarator == ' '));
    (is_array ? put_bounds : put_parameters)(printer, type);
}

/* What makes a pointer or a reference of its target, for g_free; NULL for another type. */
static char *pointer_sign(struct printer *printer, Dwarf_Die *type)
{
    Dwarf_Die class;
    size_t start = printer->out->len;
    switch (dwarf_tag(type)) {
    case DW_TAG_pointer_type:
        return g_strdup("*");
    case DW_TAG_reference_type:
        return g_strdup("&");
    case DW_TAG_rvalue_reference_type:
        return g_strdup("&&");
    case DW_TAG_ptr_to_member_type:
        put_type(printer, follow(type, DW_AT_containing_type, &class), "::*");
        char *sign = g_strconcat(" ", printer->out->str + start, NULL);
        g_string_truncate(printer->out, start);
        return sign;
    default:
        return NULL;
    }
}

/* Changes `type`. */
static void put_type(struct printer *printer, Dwarf_Die *type, const char *declarator)
{
    struct qualifiers qualifiers = {0};
    type = peel(printer, type, &qualifiers);
    if (!step(printer))
        return;
    printer->depth++;
    int tag = type ? dwarf_tag(type) : 0;
    bool is_auto = type && type->addr == printer->auto_type;
    g_autofree char *sign = type && !is_auto ? pointer_sign(printer, type) : NULL;
    g_autofree char *rest =
        g_strconcat(sign ? sign : "", qualifier_text(qualifiers), declarator, NULL);
    if (is_auto) {
        g_string_append_printf(printer->out, "%s%s", printer->auto_name, rest);
        printer->auto_type = NULL;
    } else if (sign) {
        put_type(printer, type_of(type, type), rest);
    } else if (tag == DW_TAG_subroutine_type || tag == DW_TAG_array_type) {
        put_around(printer, type, qualifier_text(qualifiers), declarator);
    } else {
        type ? put_qualified(printer, type) : put(printer, "void");
        put(printer, rest);
    }
    printer->depth--;
}

/* "3ul", "true", "(Colour)2" */
static void put_value(struct printer *printer, Dwarf_Die *parameter)
{
    static const char *const suffixes[][2] = {
        {"(int)", ""},         {"(unsigned int)", "u"},   {"(long)", "l"},
        {"(long long)", "ll"}, {"(unsigned long)", "ul"}, {"(unsigned long long)", "ull"}};
    Dwarf_Die type;
    GString *out = printer->out;
    size_t start = out->len;
    uint64_t value = td_die_number(parameter, DW_AT_const_value);
    put(printer, "(");
    put_type(printer, type_of(parameter, &type), ")");
    if (g_str_equal(out->str + start, "(bool)")) {
        g_string_append(g_string_truncate(out, start), value ? "true" : "false");
        return;
    }
    bool is_unsigned = strstr(out->str + start, "unsigned") != NULL;
    const char *suffix = "";
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        if (g_str_equal(out->str + start, suffixes[i][0])) {
            g_string_truncate(out, start);
            suffix = suffixes[i][1];
        }
    }
    if (is_unsigned)
        g_string_append_printf(out, "%" PRIu64 "%s", value, suffix);
    else
        g_string_append_printf(out, "%" PRId64 "%s", (int64_t)value, suffix);
}

/* Returns false at an argument that DWARF does not describe, such as a function's address. */
static bool put_arguments(struct printer *printer, Dwarf_Die *template, int *count)
{
    bool ok = true;
    const char *last_auto = "";
    printer->depth++;
    TD_EACH_CHILD(child, template) {
        Dwarf_Die type;
        Dwarf_Attribute attribute;
        int tag = dwarf_tag(&child);
        if (!step(printer))
            break;
        if (tag == DW_TAG_GNU_template_parameter_pack) {
            int before = *count;
            ok &= put_arguments(printer, &child, count);
            printer->empty_pack_at = *count == before ? printer->out->len : 0;
        } else if (tag == DW_TAG_template_value_parameter) {
            ok &= dwarf_hasattr(&child, DW_AT_const_value) != 0;
            put_comma(printer, count);
            put_value(printer, &child);
        } else if (tag == DW_TAG_GNU_template_template_param) {
            const char *name =
                dwarf_formstring(dwarf_attr(&child, DW_AT_GNU_template_name, &attribute));
            put_comma(printer, count);
            put(printer, name ? name : "");
        } else if (tag == DW_TAG_template_type_parameter) {
            const char *name = plain_name(&child);
            if (g_str_has_prefix(name, "auto:") && strcmp(name, last_auto) <= 0)
                continue;
            last_auto = g_str_has_prefix(name, "auto:") ? name : last_auto;
            put_comma(printer, count);
            put_type(printer, type_of(&child, &type), "");
        }
    }
    printer->depth--;
    return ok;
}

/* The arguments in a template's name lack the types of numbers and the numbers of lambdas, so its
 * children are the better source, where they are all there. */
static void put_name(struct printer *printer, Dwarf_Die *die)
{
    GString *out = printer->out;
    struct td_bytes name = td_bytes_head(td_str(plain_name(die)), TD_MAX_TEXT), stem;
    int wanted = td_template_arguments(name, &stem), count = 0;
    if (td_bytes_starts(stem, "operator") && !td_bytes_starts(stem, "operator "))
        g_string_append_len(out, (const char *)stem.data, (gssize)stem.size);
    else
        td_append_respelled(out, stem);
    if (wanted < 0)
        return;
    size_t start = out->len;
    put(printer, "<");
    if (!put_arguments(printer, die, &count) || count < wanted)
        td_append_respelled(g_string_truncate(out, start), td_bytes_skip(name, stem.size));
    else if (printer->empty_pack_at == out->len)
        put(printer, ">");
    else
        td_append_respelled(out, td_str(">"));
    printer->empty_pack_at = 0;
}

/* Finds a lambda's operator(). False for any other entry. */
static bool find_call_operator(struct printer *printer, Dwarf_Die *class, Dwarf_Die *found)
{
    if (dwarf_tag(class) != DW_TAG_structure_type || dwarf_diename(class))
        return false;
    TD_EACH_CHILD(member, class) {
        *found = member;
        if (!step(printer))
            break;
        if (g_str_has_prefix(plain_name(&member), "operator()"))
            return dwarf_hasattr(&member, DW_AT_artificial);
    }
    return false;
}

/* For g_free. */
static char *lambda_signature(struct printer *printer, Dwarf_Die *call_operator)
{
    size_t start = printer->out->len;
    struct printer inner = *printer;
    inner.auto_type = NULL;
    put_parameter_list(&inner, call_operator, &(struct parameters){.as_declared = true});
    printer->steps = inner.steps;
    char *signature = g_strdup(printer->out->str + start);
    g_string_truncate(printer->out, start);
    return signature;
}

static bool is_declared_before(Dwarf_Die *a, Dwarf_Die *b)
{
    Dwarf_Word line_a = td_die_number(a, DW_AT_decl_line),
               line_b = td_die_number(b, DW_AT_decl_line);
    Dwarf_Word column_a = td_die_number(a, DW_AT_decl_column),
               column_b = td_die_number(b, DW_AT_decl_column);
    if (line_a != line_b)
        return line_a < line_b;
    return column_a != column_b ? column_a < column_b : (char *)a->addr < (char *)b->addr;
}

static int count_lambdas_before(struct printer *printer, Dwarf_Die *scope, Dwarf_Die *lambda,
                                const char *signature)
{
    int count = 0;
    printer->depth++;
    TD_EACH_CHILD(child, scope) {
        Dwarf_Die call_operator;
        if (!step(printer))
            break;
        if (dwarf_tag(&child) == DW_TAG_lexical_block)
            count += count_lambdas_before(printer, &child, lambda, signature);
        if (!find_call_operator(printer, &child, &call_operator) ||
            !is_declared_before(&child, lambda))
            continue;
        g_autofree char *other =
            printer->numbers_by_signature ? lambda_signature(printer, &call_operator) : NULL;
        count += !other || g_str_equal(other, signature);
    }
    printer->depth--;
    return count;
}

/* "{lambda(int)#2}" */
static void put_lambda(struct printer *printer, Dwarf_Die *lambda, Dwarf_Die *call_operator)
{
    Dwarf_Die scope;
    if (!td_scope_of(printer->units, lambda, &scope))
        dwarf_diecu(lambda, &scope, NULL, NULL);
    g_autofree char *signature = lambda_signature(printer, call_operator);
    int before = count_lambdas_before(printer, &scope, lambda, signature);
    g_string_append_printf(printer->out, "{lambda(%s)#%d}", signature, before + 1);
}

/* With extern "C", or main. */
static bool is_unmangled(struct printer *printer, Dwarf_Die *function)
{
    Dwarf_Die scope;
    bool is_member =
        td_scope_of(printer->units, function, &scope) && dwarf_tag(&scope) != DW_TAG_namespace;
    return !is_member && dwarf_hasattr(function, DW_AT_external) &&
           !strchr(plain_name(function), '<');
}

static void put_scope(struct printer *printer, Dwarf_Die *die)
{
    Dwarf_Die scope;
    if (td_scope_of(printer->units, die, &scope)) {
        put_qualified(printer, &scope);
        put(printer, "::");
    }
}

/* Without a return type, as the demangler prints the function that a local class is in. */
static void put_function(struct printer *printer, Dwarf_Die *function)
{
    const char *mangled = linkage_name(function);
    Dwarf_Die declaration = declaration_of(function);
    if (mangled && g_str_has_prefix(mangled, "_Z")) {
        g_autofree char *local = g_strdup_printf("_ZZ%.*sE1x", TD_MAX_TEXT, mangled + strlen("_Z"));
        put_demangled(printer, local, 0, strlen("::x"));
    } else if (mangled || is_unmangled(printer, &declaration)) {
        put(printer, plain_name(function));
    } else {
        put_scope(printer, &declaration);
        put_name(printer, &declaration);
        put_parameters(printer, &declaration);
    }
}

/* A type, namespace or function with all that it is nested in. */
static void put_qualified(struct printer *printer, Dwarf_Die *die)
{
    if (!step(printer))
        return;
    printer->depth++;
    Dwarf_Die declaration = declaration_of(die), call_operator;
    int tag = dwarf_tag(die);
    const char *mangled = linkage_name(die);
    if (tag == DW_TAG_subprogram) {
        put_function(printer, die);
    } else if (mangled) { /* a class that only a typedef names */
        g_autofree char *symbol = g_strdup_printf("_ZTS%.*s", TD_MAX_TEXT, mangled);
        put_demangled(printer, symbol, strlen("typeinfo name for "), 0);
    } else {
        put_scope(printer, &declaration);
        if (dwarf_diename(&declaration))
            put_name(printer, dwarf_diename(die) ? die : &declaration);
        else if (find_call_operator(printer, &declaration, &call_operator))
            put_lambda(printer, &declaration, &call_operator);
        else
            put(printer, tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type#1}");
    }
    printer->depth--;
}

/* Only the mangled name of a template has one, and not a constructor's or a conversion's. */
static void put_return_type(struct printer *printer, Dwarf_Die *function)
{
    struct td_bytes stem, class_stem;
    Dwarf_Die scope, other;
    if (td_template_arguments(td_str(plain_name(function)), &stem) < 0 ||
        td_bytes_starts(stem, "operator "))
        return;
    if (td_scope_of(printer->units, function, &scope) && dwarf_tag(&scope) != DW_TAG_namespace) {
        td_template_arguments(td_str(plain_name(&scope)), &class_stem);
        if (td_bytes_equal(stem, class_stem))
            return;
        if (find_call_operator(printer, &scope, &other)) {
            put(printer, "auto ");
            return;
        }
    }
    put_type(printer, type_of(function, &other), "");
    put(printer, " ");
}

/* The major version of the GCC that compiled an entry as C++, from "GNU C++17 12.2.0 -O2"; 0 for
 * another compiler or language, or with -g1, which leaves out scopes and parameters. -1 if its unit
 * does not say, as one that dwz made. */
static int gcc_version(Dwarf_Die *die)
{
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    const char *producer = dwarf_formstring(
        dwarf_attr(dwarf_diecu(die, &unit, NULL, NULL), DW_AT_producer, &attribute));
    struct td_bytes language, version, rest;
    int64_t major = 0;
    if (!producer)
        return -1;
    if (!g_str_has_prefix(producer, "GNU C++") || strstr(producer, " -g1") ||
        !td_bytes_split(td_str(producer + strlen("GNU ")), " ", &language, &rest) ||
        !td_bytes_split(rest, ".", &version, &rest) || !td_parse_int(version, &major))
        return 0;
    return (int)CLAMP(major, 0, INT_MAX);
}

char *td_function_name(struct td_units *units, Dwarf_Die *function)
{
    struct printer printer = {.units = units, .out = g_string_new(NULL)};
    Dwarf_Die declaration = declaration_of(function);
    const char *mangled = linkage_name(function);
    int gcc = gcc_version(&declaration) < 0 ? gcc_version(function) : gcc_version(&declaration);
    if (!mangled && gcc > 0 && dwarf_diename(function)) {
        printer.numbers_by_signature = gcc >= GCC_NUMBERING_BY_SIGNATURE;
        put_return_type(&printer, &declaration);
        put_function(&printer, function);
    }
    if (!printer.out->len || !step(&printer)) {
        g_string_truncate(printer.out, 0);
        put_demangled(&printer, mangled ? mangled : plain_name(function), 0, 0);
    }
    return g_string_free(printer.out, false);
}

// NOLINTEND(misc-no-recursion)
