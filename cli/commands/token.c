#include "base/json.h"
#include "base/secret.h"
#include "cli/actions.h"
#include "cli/output.h"
#include "store/projects.h"
#include "store/tokens.h"

enum {
    MAX_NAME = 128, /* bytes */
};

static cJSON *token_json(const struct td_token *token)
{
    g_autofree char *list = td_scopes_text(token->scopes, ",");
    g_auto(GStrv) scopes = g_strsplit(list, ",", -1);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", token->name);
    cJSON_AddStringToObject(json, "project", token->project);
    cJSON_AddItemToObject(
        json, "scopes",
        cJSON_CreateStringArray((const char *const *)scopes, (int)g_strv_length(scopes)));
    cJSON_AddStringToObject(json, "added_at", token->added_at.iso);
    cJSON_AddStringToObject(json, "added_by", token->added_by);
    cJSON_AddBoolToObject(json, "removed", token->is_removed);
    return json;
}

static void print_json(const struct td_token *token, const char *secret)
{
    g_autoptr(cJSON) json = token_json(token);
    td_json_add_text_if_any(json, "token", secret);
    td_print_json(json);
}

static void print_removed(const struct td_token *token)
{
    td_print_line("Removed the token %s of project %s.", token->name, token->project);
}

static void print_listed(const struct td_token *token)
{
    g_autofree char *scopes = td_scopes_text(token->scopes, ",");
    td_print_line("%s  %s  project=%s  scope=%s", token->added_at.rounded, token->name,
                  token->project, scopes);
}

/* False if there is no array, because the store failed. */
static bool print_all(const struct td_action_call *call, const GArray *tokens,
                      void (*print_text)(const struct td_token *token))
{
    for (guint i = 0; tokens && i < tokens->len; i++) {
        const struct td_token *token = &g_array_index(tokens, struct td_token, i);
        if (call->settings->json)
            print_json(token, NULL);
        else
            print_text(token);
    }
    return tokens != NULL;
}

static bool read_wanted(const struct td_action_call *call, struct td_token *wanted,
                        struct td_error *err)
{
    const struct td_settings *settings = call->settings;
    *wanted =
        (struct td_token){.name = call->operand,
                          .project = settings->project ? settings->project : TD_DEFAULT_PROJECT};
    g_autofree char *printable = td_printable(wanted->name);
    if (!*printable || strlen(printable) > MAX_NAME || !g_str_equal(printable, wanted->name))
        return td_fail(err, TD_E_USAGE, "a token's name is 1 to %d bytes of plain text", MAX_NAME);
    if (settings->has_empty_label)
        return td_fail(err, TD_E_USAGE, "--project is empty");
    for (guint i = 0; i < settings->scope->len; i++)
        if (!td_scopes_parse(settings->scope->pdata[i], &wanted->scopes, err))
            return false;
    return wanted->scopes || td_fail(err, TD_E_USAGE, "give --scope upload, read or write");
}

static bool create_token_file(const char *path, struct td_error *err)
{
    g_autofree char *secret = td_token_generate(err);
    if (!secret)
        return false;
    g_autofree char *line = g_strconcat(secret, "\n", NULL);
    g_autoptr(GError) failure = NULL;
    return g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                    &failure) ||
           td_fail(err, TD_E_USAGE, "--token-file: %s", failure->message);
}

static char *secret_of_file(const char *path, struct td_error *err)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !create_token_file(path, err))
        return NULL;
    g_autofree char *secret = td_secret_read("--token-file", path, err);
    if (!secret || g_regex_match_simple("\\A[A-Za-z0-9._~+/=-]{32,256}\\z", secret, 0, 0))
        return g_steal_pointer(&secret);
    td_fail(err, TD_E_USAGE,
            "--token-file must hold 32 to 256 random characters, as from `openssl rand -hex 32`");
    return NULL;
}

/* A token from a file may have been stored before. */
static bool check_stored(const struct td_token *stored, const struct td_token *wanted,
                         const char *path, struct td_error *err)
{
    if (!g_str_equal(stored->name, wanted->name) ||
        !g_str_equal(stored->project, wanted->project) || stored->scopes != wanted->scopes)
        return td_fail(err, TD_E_USAGE,
                       "this token is stored with another name, project or scope, as %s of %s",
                       stored->name, stored->project);
    if (stored->is_removed)
        td_print_warning(path,
                         "this token was removed, and stays so; delete the file for a new one");
    return true;
}

static bool add_token(const struct td_action_call *call, struct td_error *err)
{
    struct td_token wanted;
    if (!read_wanted(call, &wanted, err))
        return false;
    const char *path = call->settings->token_file;
    g_autofree char *secret = path ? secret_of_file(path, err) : td_token_generate(err);
    g_autoptr(GArray) added =
        secret ? td_token_add(call->db, &wanted, secret, call->texts, err) : NULL;
    const struct td_token *stored = added ? &g_array_index(added, struct td_token, 0) : NULL;
    if (!stored || !check_stored(stored, &wanted, path, err))
        return false;
    /* With a file, the output is probably a container's log. */
    if (call->settings->json)
        print_json(stored, path ? NULL : secret);
    else if (!path)
        td_print_line("%s", secret);
    return true;
}

static bool remove_token(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) removed =
        td_token_remove(call->db, call->settings->project, call->operand, call->texts, err);
    return print_all(call, removed, print_removed);
}

static bool list_tokens(const struct td_action_call *call, struct td_error *err)
{
    g_autoptr(GArray) tokens = td_token_list(call->db, call->settings->project, call->texts, err);
    if (tokens && tokens->len == 0 && !call->settings->json)
        td_print_line("There is no token.");
    return print_all(call, tokens, print_listed);
}

enum td_exit td_command_token(const struct td_settings *settings)
{
    static const struct td_action actions[] = {
        {"add", .takes_operand = true, .run = add_token},
        {"remove", .takes_operand = true, .run = remove_token},
        {"list", .run = list_tokens},
        {0},
    };
    return td_run_action(settings, actions, "token takes add NAME, remove NAME or list");
}
