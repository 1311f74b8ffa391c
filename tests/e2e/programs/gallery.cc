// Spends its time in inlined functions, in libc, and in callbacks from libc.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace gallery {
volatile unsigned long sink;

static inline unsigned long mix(unsigned long x)
{
    return (x ^ x >> 31) * 0x9e3779b97f4a7c15;
}

namespace {
struct Random {
    unsigned long state;
    unsigned long next() { return state = mix(state + 1); }
};
} // namespace

int compare(const void *a, const void *b)
{
    unsigned long x = mix(*static_cast<const unsigned long *>(a));
    unsigned long y = mix(*static_cast<const unsigned long *>(b));
    return (x > y) - (x < y);
}

__attribute__((noinline)) void arrange(Random &random)
{
    std::vector<unsigned long> keys(4000);
    std::generate(keys.begin(), keys.end(), [&] { return random.next(); });
    qsort(keys.data(), keys.size(), sizeof keys[0], compare);
    std::sort(keys.begin(), keys.end(), [](auto a, auto b) { return a % 1021 < b % 1021; });
    sink = keys[0];
}

__attribute__((noinline)) void label(Random &random)
{
    std::map<std::string, int> counts;
    for (int i = 0; i < 1500; i++) {
        char text[40];
        snprintf(text, sizeof text, "photo number %lu", random.next() % 900);
        counts[text]++;
    }
    sink = counts.size();
}
} // namespace gallery

int main()
{
    gallery::Random random{1};
    for (int round = 0; round < 150; round++) {
        gallery::arrange(random);
        gallery::label(random);
    }
}
