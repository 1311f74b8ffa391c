/* Reads an access log, and reports on its paths, clients, routes and sizes. */
#define _GNU_SOURCE
#include "startup.h"

#include <ctype.h>
#include <math.h>
#include <stdint.h>
#include <time.h>

enum {
    BATCH = 1000,
    SLOTS = 4096,
    LINE = 400
};

struct request {
    char line[LINE];
    const char *client, *path, *agent;
    long time, status, size;
};

static struct request batch[BATCH];
static unsigned paths[SLOTS], agents[SLOTS], routes_hit[8];
static const char *const routes[] = {"/api/*/orders*", "/static/*.png*", "*/search*page=1", "/*"};

__attribute__((noinline)) uint32_t hash_text(const char *text)
{
    uint32_t hash = 2166136261u;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619u;
    return hash;
}

static inline long parse_number(const char *digits)
{
    long value = 0;
    for (; *digits >= '0' && *digits <= '9'; digits++)
        value = value * 10 + (*digits - '0');
    return value;
}

long parse_time(const char *text)
{
    long day = parse_number(text + 8), hour = parse_number(text + 11);
    return ((day * 24 + hour) * 60 + parse_number(text + 14)) * 60 + parse_number(text + 17);
}

void parse_request(struct request *request)
{
    char *fields[7] = {request->line}, *at = request->line;
    for (int count = 1; *at && count < 7; at++) {
        if (*at == ' ') {
            *at = 0;
            fields[count++] = at + 1;
        }
    }
    request->client = fields[0];
    request->time = parse_time(fields[1]);
    request->path = fields[3];
    request->status = parse_number(fields[4]);
    request->size = parse_number(fields[5]);
    request->agent = fields[6];
}

void count_paths(int count)
{
    for (int i = 0; i < count; i++)
        paths[hash_text(batch[i].path) % SLOTS]++;
}

void count_agents(int count)
{
    for (int i = 0; i < count; i++)
        agents[hash_text(batch[i].agent) % SLOTS]++;
}

bool match_glob(const char *pattern, const char *text)
{
    for (; *pattern != '*'; pattern++, text++) {
        if (*pattern != *text)
            return false;
        if (!*text)
            return true;
    }
    if (!pattern[1])
        return true;
    for (; *text; text++)
        if (*text == pattern[1] && match_glob(pattern + 1, text))
            return true;
    return false;
}

void route_requests(int count)
{
    for (int i = 0; i < count; i++) {
        int route = 0;
        while (!match_glob(routes[route], batch[i].path))
            route++;
        routes_hit[route]++;
    }
}

static int by_value(const void *left, const void *right)
{
    long a = *(const long *)left, b = *(const long *)right;
    return (a > b) - (a < b);
}

long median_size(int count)
{
    static long sizes[BATCH];
    for (int i = 0; i < count; i++)
        sizes[i] = batch[i].size;
    qsort(sizes, count, sizeof *sizes, by_value);
    return sizes[count / 2];
}

size_t escape_agent(const char *agent, char *out)
{
    size_t length = 0;
    for (; *agent; agent++) {
        if (*agent == '"' || *agent == ';')
            out[length++] = '\\';
        out[length++] = *agent;
    }
    out[length] = 0;
    return length;
}

void write_rows(int count)
{
    char agent[2 * LINE];
    for (int i = 0; i < count; i++) {
        escape_agent(batch[i].agent, agent);
        printf("%s,%ld,%ld,\"%s\"\n", batch[i].client, batch[i].time, batch[i].size, agent);
    }
}

double size_entropy(int count, long status)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += log2((double)(1 + batch[i].size + (batch[i].status == status)));
    return sum;
}

long count_robots(int count, long status)
{
    long robots = 0;
    for (int i = 0; i < count; i++)
        robots += strcasestr(batch[i].agent, "bot") && batch[i].status >= status;
    return robots;
}

long deepest_path(int count, long status)
{
    long deepest = 0;
    for (int i = 0; i < count; i++) {
        long depth = batch[i].status == status;
        for (const char *at = batch[i].path; *at; at++)
            depth += *at == '/';
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest;
}

long count_local(int count, long status)
{
    long local = 0;
    for (int i = 0; i < count; i++) {
        char *rest;
        long network = strtol(batch[i].client, &rest, 10), site = strtol(rest + 1, NULL, 10);
        local += network == 10 && site < 16 && batch[i].status >= status;
    }
    return local;
}

void summarize(int count)
{
    for (long status = 200; status <= 200; status += 100)
        printf("%f %ld %ld %ld\n", size_entropy(count, status), count_robots(count, status),
               deepest_path(count, status), count_local(count, status));
}

int read_batch(void)
{
    int count = 0;
    while (count < BATCH && fgets(batch[count].line, LINE, stdin))
        parse_request(&batch[count++]);
    return count;
}

int main(void)
{
    start_up();
    for (int pass = 0; pass < 4; pass++) {
        rewind(stdin);
        for (int count; (count = read_batch()) > 0;) {
            count_paths(count);
            count_agents(count);
            route_requests(count);
            printf("%ld\n", median_size(count));
            write_rows(count);
            summarize(count);
        }
    }
    printf("%u %u %u\n", paths[1], agents[1], routes_hit[1]);
}
