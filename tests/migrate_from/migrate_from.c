/* `migrate` as another version would have it: the program's own code, with the definitions and
 * migrations of a folder in place of those compiled in. It spares each such test a second build.
 *
 * Usage: migrate_from URL FOLDER VERSION OLDEST_PROGRAM */
#include "store/migrate.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

static void clear_file(void *data)
{
    struct td_sql_file *file = data;
    g_free((char *)file->name);
    g_free((char *)file->sql);
    g_free((char *)file->sha256);
}

/* As td_embed gives them. */
static GArray *read_files(const char *folder, const char *part)
{
    GArray *files = g_array_new(true, true, sizeof(struct td_sql_file));
    g_array_set_clear_func(files, clear_file);
    g_autofree char *pattern = g_build_filename(folder, part, "*.sql", NULL);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *name = g_path_get_basename(found.gl_pathv[i]), *sql;
        *strrchr(name, '.') = '\0';
        if (!g_file_get_contents(found.gl_pathv[i], &sql, NULL, NULL))
            g_error("cannot read %s", found.gl_pathv[i]);
        struct td_sql_file file = {name, sql,
                                   g_compute_checksum_for_string(G_CHECKSUM_SHA256, sql, -1)};
        g_array_append_val(files, file);
    }
    globfree(&found);
    return files;
}

int main(int count, char **words)
{
    g_return_val_if_fail(count == 5, 2);
    g_autoptr(GArray) definitions = read_files(words[2], "definitions");
    g_autoptr(GArray) migrations = read_files(words[2], "migrations");
    struct td_schema schema = {
        .version = (int)g_ascii_strtoll(words[3], NULL, 10),
        .oldest_program = (int)g_ascii_strtoll(words[4], NULL, 10),
        .definitions = &g_array_index(definitions, struct td_sql_file, 0),
        .migrations = &g_array_index(migrations, struct td_sql_file, 0),
    };

    struct td_error err;
    enum td_schema_age found;
    g_autoptr(GPtrArray) applied = g_ptr_array_new();
    g_autoptr(PGconn) db = td_db_connect(words[1], &err);
    if (db && td_migrate(db, &schema, &found, applied, &err))
        return 0;
    fprintf(stderr, "%s: %s\n", td_error_name(err.code), err.message);
    return 3;
}
