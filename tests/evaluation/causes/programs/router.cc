// Plans trips on a road map: finds the nearest junctions, a route between them, and directions.
#include "startup.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <queue>
#include <sstream>
#include <string>
#include <vector>

namespace roads
{

constexpr int kSide = 24, kJunctions = kSide * kSide;

struct Point {
    double x, y;
};

struct Road {
    int to;
    double length;
};

using Line = std::vector<Point>;

uint32_t Random()
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return state >> 8;
}

__attribute__((noinline)) double Distance(Point a, Point b)
{
    double dx = a.x - b.x, dy = a.y - b.y;
    return __builtin_sqrt(dx * dx + dy * dy);
}

inline double TravelTime(const Road &road)
{
    return road.length * (1 + road.to % 3 * 0.2);
}

class Map
{
  public:
    Map();
    int Nearest(Point place) const;
    std::vector<int> Route(int from, int to) const;
    Line Trace(const std::vector<int> &route) const;
    std::string Directions(const std::vector<int> &route) const;

  private:
    Line places_;
    std::vector<std::vector<Road>> roads_;
    std::map<int, std::string> names_;
};

Map::Map() : roads_(kJunctions)
{
    for (int i = 0; i < kJunctions; i++) {
        places_.push_back({i % kSide + Random() % 60 / 100., i / kSide + Random() % 60 / 100.});
        names_[i] = "Junction of the old road number " + std::to_string(Random());
    }
    for (int i = 0; i < kJunctions; i++)
        for (int to : {i - kSide, i - 1, i + 1, i + kSide})
            if (to >= 0 && to < kJunctions)
                roads_[i].push_back({to, Distance(places_[i], places_[to])});
}

int Map::Nearest(Point place) const
{
    int nearest = 0;
    double least = 1e9;
    for (int i = 0; i < kJunctions; i++) {
        double distance = Distance(place, places_[i]);
        if (distance < least) {
            least = distance;
            nearest = i;
        }
    }
    return nearest;
}

std::vector<int> Map::Route(int from, int to) const
{
    std::vector<double> best(kJunctions, 1e9);
    std::vector<int> before(kJunctions, -1), route;
    std::priority_queue<std::pair<double, int>> open;
    open.push({best[from] = 0, from});
    while (open.top().second != to) {
        int at = open.top().second;
        open.pop();
        for (const Road &road : roads_[at]) {
            double time = best[at] + TravelTime(road);
            if (time < best[road.to]) {
                best[road.to] = time;
                before[road.to] = at;
                open.push({-time, road.to});
            }
        }
    }
    for (int at = to; at >= 0; at = before[at])
        route.push_back(at);
    return route;
}

Line Map::Trace(const std::vector<int> &route) const
{
    Line line = {places_[route[0]]};
    for (size_t i = 1; i < route.size(); i++) {
        Point a = places_[route[i - 1]], b = places_[route[i]];
        for (double t = 0.04; t < 1; t += 0.04)
            line.push_back({a.x + (b.x - a.x) * t, a.y + (b.y - a.y) * t * t});
    }
    return line;
}

std::string Map::Directions(const std::vector<int> &route) const
{
    std::string text;
    for (int junction : route)
        text += "Go on to " + names_.at(junction) + ".\n";
    return text;
}

// How many points Douglas and Peucker's method keeps.
int Simplify(const Point *first, const Point *last)
{
    const Point *farthest = nullptr;
    double most = 0.5;
    for (const Point *point = first + 1; point < last; point++) {
        double area = (last->x - first->x) * (point->y - first->y) -
                      (last->y - first->y) * (point->x - first->x);
        if (area * area > most) {
            most = area * area;
            farthest = point;
        }
    }
    return farthest ? Simplify(first, farthest) + Simplify(farthest, last) : 1;
}

double Length(const Line &line)
{
    double length = 0;
    for (size_t i = 1; i < line.size(); i++)
        length += Distance(line[i - 1], line[i]);
    return length;
}

uint32_t Encode(const Line &line)
{
    uint32_t code = 0;
    for (const Point &point : line)
        code = code * 31 + uint32_t(point.x * 1e5) + uint32_t(point.y * 1e5);
    return code;
}

double Fuel(const Line &line, double speed)
{
    double fuel = 0;
    for (const Point &point : line)
        fuel += speed * speed / (900 + point.y + fuel * 1e-6);
    return fuel;
}

double Toll(const Line &line, double speed)
{
    double toll = 0;
    for (const Point &point : line)
        toll = toll * 0.99 + std::floor(point.x) / (speed + toll);
    return toll;
}

double Noise(const Line &line, double speed)
{
    double noise = 0;
    for (const Point &point : line)
        noise += std::log(speed + point.x);
    return noise;
}

double Wear(const Line &line, double speed)
{
    double wear = 0;
    for (const Point &point : line)
        wear = std::sqrt(wear + speed * point.y);
    return wear;
}

double Price(const Line &line)
{
    double price = 0;
    for (double speed : {90})
        price += Fuel(line, speed) + Toll(line, speed) + Noise(line, speed) + Wear(line, speed);
    return price;
}

} // namespace roads

int main()
{
    using namespace roads;
    start_up();
    Map map;
    auto anywhere = [] { return Point{Random() % 2400 / 100., Random() % 2400 / 100.}; };
    for (int trip = 0; trip < 2500; trip++) {
        int from = map.Nearest(anywhere());
        std::vector<int> route = map.Route(from, map.Nearest(anywhere()));
        Line line = map.Trace(route);
        printf("%d %f %f %u %s\n", Simplify(&line.front(), &line.back()), Length(line), Price(line),
               Encode(line), map.Directions(route).c_str());
    }
}
