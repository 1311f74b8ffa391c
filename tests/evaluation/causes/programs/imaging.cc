// Develops thumbnails: renders a picture, filters it, finds its regions and measures it.
#include "startup.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace imaging
{

constexpr int kSide = 128;

struct Image {
    std::vector<uint8_t> pixels = std::vector<uint8_t>(kSide * kSide);
    uint8_t At(int x, int y) const
    {
        return pixels[y * kSide + x];
    }
};

inline uint8_t ToByte(float value)
{
    return value < 0 ? 0 : value > 255 ? 255 : static_cast<uint8_t>(value);
}

__attribute__((noinline)) float Sample(const Image &image, float x, float y)
{
    int left = std::min(int(x), kSide - 2), top = std::min(int(y), kSide - 2);
    float across = x - left, down = y - top;
    float upper = image.At(left, top) * (1 - across) + image.At(left + 1, top) * across;
    float lower = image.At(left, top + 1) * (1 - across) + image.At(left + 1, top + 1) * across;
    return upper * (1 - down) + lower * down;
}

Image Render(uint32_t seed)
{
    Image image;
    for (int i = 0; i < kSide * kSide; i++) {
        seed = seed * 1664525 + 1013904223;
        image.pixels[i] = (i % kSide / 16 * 37 + i / kSide / 16 * 59) % 200 + (seed >> 27);
    }
    return image;
}

Image Zoom(const Image &image)
{
    Image out;
    for (int y = 0; y < kSide; y++)
        for (int x = 0; x < kSide; x++)
            out.pixels[y * kSide + x] = ToByte(Sample(image, x * 0.8f, y * 0.8f));
    return out;
}

Image Shear(const Image &image)
{
    Image out;
    for (int y = 0; y < kSide; y++)
        for (int x = 0; x < kSide; x++)
            out.pixels[y * kSide + x] = ToByte(Sample(image, x * 0.9f + y * 0.05f, y));
    return out;
}

class Filter
{
  public:
    Image Blur(const Image &image) const;
    void Tone(Image &image) const;

  private:
    float gamma_ = 0.8f;
};

Image Filter::Blur(const Image &image) const
{
    const int radius = 1;
    Image out = image;
    for (int y = radius; y < kSide - radius; y++) {
        for (int x = radius; x < kSide - radius; x++) {
            int sum = 0;
            for (int dy = -radius; dy <= radius; dy++) {
                const uint8_t *row = image.pixels.data() + (y + dy) * kSide + x;
                for (int dx = -radius; dx <= radius; dx++)
                    sum += row[dx];
            }
            out.pixels[y * kSide + x] = sum / ((2 * radius + 1) * (2 * radius + 1));
        }
    }
    return out;
}

void Filter::Tone(Image &image) const
{
    uint8_t curve[256];
    for (int level = 0; level < 256; level++)
        curve[level] = 255 * std::pow(level / 255.f, gamma_);
    for (uint8_t &pixel : image.pixels)
        pixel = curve[pixel];
}

// The leaves of a quadtree whose squares are nearly flat.
int CountRegions(const uint8_t *corner, int side)
{
    int darkest = 255, lightest = 0;
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < side; x++) {
            int pixel = corner[y * kSide + x];
            darkest = pixel < darkest ? pixel : darkest;
            lightest = pixel > lightest ? pixel : lightest;
        }
    }
    if (side <= 16 || lightest - darkest < 2)
        return 1;
    int half = side / 2, regions = 0;
    for (int part = 0; part < 4; part++)
        regions += CountRegions(corner + part / 2 * half * kSide + part % 2 * half, half);
    return regions;
}

int MedianLevel(const Image &image)
{
    std::vector<uint8_t> levels(image.pixels.begin(), image.pixels.begin() + 4096);
    std::nth_element(levels.begin(), levels.begin() + 2048, levels.end());
    return levels[2048];
}

size_t PaletteSize(const Image &image)
{
    std::unordered_map<int, int> palette;
    for (size_t i = 0; i < image.pixels.size(); i += 2)
        palette[image.pixels[i]]++;
    return palette.size();
}

double Brightness(const Image &image, int step)
{
    double sum = 0;
    for (int i = 0; i < kSide * kSide; i += step)
        sum += std::sqrt(image.pixels[i]);
    return sum;
}

double Contrast(const Image &image, int step)
{
    double sum = 0;
    for (int i = 1; i < kSide * kSide; i += step)
        sum += (image.pixels[i] - image.pixels[i - 1]) / (1.0 + image.pixels[i]);
    return sum;
}

double Sharpness(const Image &image, int step)
{
    double sum = 0;
    for (int i = kSide; i < kSide * kSide; i += step)
        sum = sum * 0.999 + std::abs(image.pixels[i] - image.pixels[i - kSide]);
    return sum;
}

uint32_t Fingerprint(const Image &image, int step)
{
    uint32_t print = 0;
    for (int i = 0; i < kSide * kSide; i += step)
        print = (print * 31 + image.pixels[i]) % 1000003;
    return print;
}

std::string Measure(const Image &image)
{
    const int step = 6;
    std::ostringstream out;
    out << Brightness(image, step) << ' ' << Contrast(image, step) << ' ' << Sharpness(image, step)
        << ' ' << Fingerprint(image, step);
    return out.str();
}

} // namespace imaging

int main()
{
    using namespace imaging;
    start_up();
    Filter filter;
    for (uint32_t seed = 0; seed < 200; seed++) {
        Image image = filter.Blur(Shear(Zoom(Render(seed))));
        filter.Tone(image);
        printf("%d %d %zu %s\n", CountRegions(image.pixels.data(), kSide), MedianLevel(image),
               PaletteSize(image), Measure(image).c_str());
    }
}
