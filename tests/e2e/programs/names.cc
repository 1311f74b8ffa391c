// Each kind of C++ function, to build with -DHOW=always_inline and with -DHOW=noinline.
#define F __attribute__((HOW))
#define WORK sink = __LINE__

volatile long sink;
typedef struct {
    int x;
} Unnamed;

namespace gallery {
struct Point;
typedef Point Alias;
enum Kind { flat, round };
template <class T, unsigned long N> struct Row {
    T cells[N];
};

F static inline void local(const Point *, Alias *const, unsigned long, long long, short, Kind) { WORK; }
F static inline void odd(int (*)(int), const char *const *, int (&)[3], int Unnamed::*, Row<const long, 2>) { WORK; }

namespace {
struct Cache {
    F Cache(int) { WORK; }
    F ~Cache() { WORK; }
    F void get(double) const { WORK; }
    F operator int() { return WORK, 1; }
    F void operator<<(int) && { WORK; }
    template <class T> F void put(T) { WORK; }
};
template <class T> struct Box {
    F void open(T &&) { WORK; }
};
template <Kind K, int N, bool B, class... T> F inline long many(T...) { return WORK, N; }
} // namespace

struct Public {
    F Public(int) { WORK; }
    F ~Public() { WORK; }
};
template <class Function> F inline void apply(Function function) { WORK, function(1); }
extern "C" F inline void plain(int) { WORK; }

__attribute__((noinline)) void run()
{
    int three[3];
    local(0, 0, 1, 2, 3, flat), odd(0, 0, three, 0, {}), plain(1);
    Cache cache(1);
    cache.get(1), cache.put(1UL), sink = cache, Cache(2) << 1;
    Box<Row<char, 1>>().open({}), many<round, -2, true>(1L, "text"), Public(1);
    auto first = [](int) F { WORK; };
    {
        auto nested = [&](long) F { WORK, [] () F { WORK; }(); };
        nested(1);
    }
    auto generic = [](const auto &, int, auto &&) F { WORK; };
    first(1), generic(1.0, 1, three[0]), apply([](int) F { WORK; });
}
} // namespace gallery

__attribute__((cold, noinline)) void complain() { WORK; }

int main(int count, char **)
{
    if (count > 5)
        complain(), gallery::plain(2), complain();
    gallery::run();
    [] () F { WORK; }();
}
