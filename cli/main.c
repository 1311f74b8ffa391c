#include "cli/output.h"
#include "store/db.h"

#include <stdio.h>
#include <unistd.h>

static const struct command {
    const char *name;
    const char *operands;
    td_setting_groups groups;
    const char *summary;
    enum td_exit (*run)(const struct td_settings *settings);
} commands[] = {
#define COMMAND_ROW(name, operands, groups, summary) \
    {#name, operands, groups, summary, td_command_##name},
    TD_COMMANDS(COMMAND_ROW)};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_strcmp0(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static void print_overview(FILE *out)
{
    fputs("Turns device traces into SQL tables.\n\n"
          "Usage: tracedock COMMAND [OPERAND...] [--FLAG VALUE...]\n\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fputs("\n`tracedock COMMAND --help` lists a command's settings.\n"
          "Exit status: 0 done, 1 rejected or regression, 2 wrong usage, 3 service unreachable,\n"
          "4 inconclusive, 5 data missing.\n",
          out);
}

static enum td_exit print_help(const struct command *command)
{
    if (!command) {
        print_overview(stdout);
        return TD_EXIT_DONE;
    }
    printf("%s.\n\nUsage: tracedock %s %s%s[--FLAG VALUE...]\n\n", command->summary, command->name,
           command->operands, *command->operands ? " " : "");
    td_settings_print_help(command->groups);
    return TD_EXIT_DONE;
}

/* `synopsis` is a command's operands as --help shows them. */
static bool accepts_operand_count(const char *synopsis, unsigned count)
{
    bool takes_none = *synopsis == '\0';
    bool are_optional = *synopsis == '[';
    bool takes_several = strstr(synopsis, "...") || strchr(synopsis, ' ');
    if (count == 0)
        return takes_none || are_optional;
    return count == 1 ? !takes_none : takes_several;
}

static bool check_call(const struct command *command, const struct td_settings *settings,
                       struct td_error *err)
{
    const char *operands = command->operands;
    if (!accepts_operand_count(operands, settings->operands->len))
        return td_fail(err, TD_E_USAGE, "%s takes %s", command->name,
                       *operands ? operands : "only flags");
    if (settings->sha256 && settings->operands->len > 1)
        return td_fail(err, TD_E_USAGE, "--sha256 goes with a single file");
    bool has_parts = settings->parts && g_ascii_strtoull(settings->parts, NULL, 10) > 1;
    if ((command->groups & TD_FOR_FILES) && has_parts && !td_labels_get(&settings->labels, "run"))
        return td_fail(err, TD_E_USAGE, "--parts needs --run, which joins the parts");
    if ((command->groups & TD_FOR_DATABASE) && !settings->database_url)
        return td_fail(err, TD_E_USAGE, "set --database-url or TRACEDOCK_DATABASE_URL");
    return true;
}

static enum td_exit run(const struct command *command, char **args)
{
    struct td_settings settings;
    struct td_error err;
    enum td_exit status;
    bool parsed = td_settings_parse(&settings, command->groups, args, &err);
    if (settings.help) {
        status = print_help(command);
    } else if (parsed && check_call(command, &settings, &err)) {
        td_db_log_warnings(td_settings_logger(&settings));
        status = command->run(&settings);
    } else {
        status = td_report_error(&settings, NULL, &err);
        if (!td_settings_logger(&settings).json)
            fprintf(stderr, "See `tracedock %s --help`.\n", command->name);
    }
    td_settings_clear(&settings);
    if (status == TD_EXIT_DONE && (fflush(stdout) != 0 || ferror(stdout))) {
        fputs("tracedock: system_error: cannot write to standard output\n", stderr);
        return TD_EXIT_UNREACHABLE;
    }
    return status;
}

/* GLib aborts after such a message, which it gives when the system refuses memory or a thread. */
static void exit_on_refusal(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                            const char *message, G_GNUC_UNUSED void *context)
{
    fprintf(stderr, "tracedock: system_error: %s\n", message);
    _exit(TD_EXIT_UNREACHABLE);
}

int main(int argc, char **argv)
{
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, exit_on_refusal, NULL);
    static const char *const help_words[] = {"help", "--help", "-h", NULL};
    const char *first = argc > 1 ? argv[1] : "";
    const struct command *command = find_command(first);
    if (command)
        return (int)run(command, argv + 2);
    if (g_strv_contains(help_words, first))
        return (int)print_help(find_command(argv[2]));
    if (strcmp(first, "--version") == 0) {
        printf("tracedock %s (decoder %d)\n", TD_VERSION, TD_DECODER_VERSION);
        return TD_EXIT_DONE;
    }
    if (*first == '-')
        fputs("tracedock: the command comes before its flags\n\n", stderr);
    else if (*first)
        fprintf(stderr, "tracedock: there is no command \"%s\"\n\n", first);
    print_overview(stderr);
    return TD_EXIT_USAGE;
}
