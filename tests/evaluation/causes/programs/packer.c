/* Packs its input block by block: repeats become references, and the rest gets a Huffman code. */
#include "startup.h"

#include <math.h>
#include <stdint.h>

enum {
    BLOCK = 16384,
    HEADS = 4096,
    SYMBOLS = 256
};

struct node {
    unsigned weight;
    int left, right;
};

static unsigned char input[BLOCK + 8], tokens[2 * BLOCK], packed[4 * BLOCK];
static uint32_t crc_table[256], codes[SYMBOLS];
static unsigned char lengths[SYMBOLS];
static struct node nodes[2 * SYMBOLS];

__attribute__((noinline)) uint32_t crc32_of(const unsigned char *bytes, size_t size)
{
    uint32_t crc = ~0u;
    for (size_t i = 0; i < size; i++)
        crc = crc_table[(crc ^ bytes[i]) & 255] ^ crc >> 8;
    return ~crc;
}

static inline unsigned hash_four(const unsigned char *at)
{
    uint32_t word;
    memcpy(&word, at, 4);
    return word * 2654435761u >> 20;
}

size_t read_block(void)
{
    size_t size = fread(input, 1, BLOCK, stdin);
    printf("%08x", crc32_of(input, size));
    return size;
}

size_t find_repeats(size_t size)
{
    static uint16_t heads[HEADS];
    memset(heads, 0, sizeof heads);
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        unsigned slot = hash_four(input + at);
        size_t from = heads[slot], length = 0;
        heads[slot] = at;
        while (from < at && at + length < size && length < 127 &&
               input[from + length] == input[at + length])
            length++;
        if (length < 4) {
            tokens[count++] = input[at++];
            continue;
        }
        tokens[count++] = 128 | length;
        tokens[count++] = from >> 8;
        tokens[count++] = from & 255;
        at += length;
    }
    return count;
}

void count_symbols(size_t count)
{
    for (int symbol = 0; symbol < SYMBOLS; symbol++)
        nodes[symbol] = (struct node){1, -1, symbol};
    for (size_t i = 0; i < count; i++)
        nodes[tokens[i]].weight++;
}

static int by_weight(const void *left, const void *right)
{
    return (int)((const struct node *)left)->weight - (int)((const struct node *)right)->weight;
}

int build_tree(void)
{
    qsort(nodes, SYMBOLS, sizeof *nodes, by_weight);
    int leaf = 0, inner = SYMBOLS, end = SYMBOLS;
    for (; end < 2 * SYMBOLS - 1; end++) {
        int pair[2];
        for (int i = 0; i < 2; i++) {
            bool takes_leaf =
                leaf < SYMBOLS && (inner == end || nodes[leaf].weight <= nodes[inner].weight);
            pair[i] = takes_leaf ? leaf++ : inner++;
        }
        nodes[end] = (struct node){nodes[pair[0]].weight + nodes[pair[1]].weight, pair[0], pair[1]};
    }
    return end - 1;
}

void assign_codes(int index, uint32_t code, int depth)
{
    const struct node *node = &nodes[index];
    if (node->left < 0) {
        codes[node->right] = code;
        lengths[node->right] = depth;
        return;
    }
    assign_codes(node->left, code << 1, depth + 1);
    assign_codes(node->right, code << 1 | 1, depth + 1);
}

size_t pack_bits(size_t count)
{
    uint64_t bits = 0;
    size_t size = 0;
    int held = 0;
    for (size_t i = 0; i < count; i++) {
        bits = bits << lengths[tokens[i]] | codes[tokens[i]];
        for (held += lengths[tokens[i]]; held >= 8; held -= 8)
            packed[size++] = bits >> (held - 8);
    }
    return size;
}

void write_block(size_t size)
{
    printf("%08x", crc32_of(packed, size));
    fwrite(packed, 1, size, stdout);
}

size_t count_lines(const unsigned char *bytes, size_t size)
{
    size_t lines = 0;
    for (size_t i = 0; i < size; i++)
        lines += bytes[i] == '\n';
    return lines;
}

size_t longest_run(const unsigned char *bytes, size_t size)
{
    size_t longest = 0, run = 0;
    for (size_t i = 1; i < size; i++) {
        run = bytes[i] == bytes[i - 1] ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    return longest;
}

double entropy(const unsigned char *bytes, size_t size)
{
    unsigned seen[256] = {0};
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        seen[bytes[i]]++;
    for (int i = 0; i < 256; i++)
        sum -= seen[i] ? seen[i] * log2(seen[i] / (double)size) : 0;
    return sum;
}

size_t count_digits(const unsigned char *bytes, size_t size)
{
    size_t digits = 0;
    for (size_t i = 0; i < size; i++)
        digits += bytes[i] >= '0' && bytes[i] <= '9';
    return digits;
}

void describe_block(size_t size)
{
    size_t probe = size / 4;
    printf("%zu %zu %f %zu", count_lines(input, probe), longest_run(input, probe),
           entropy(input, probe), count_digits(input, probe));
}

int main(void)
{
    start_up();
    for (uint32_t i = 0; i < 256; i++) {
        crc_table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            crc_table[i] = crc_table[i] >> 1 ^ (crc_table[i] & 1 ? 0xedb88320u : 0);
    }
    for (int pass = 0; pass < 3; pass++) {
        rewind(stdin);
        for (size_t size; (size = read_block()) > 0;) {
            describe_block(size);
            size_t count = find_repeats(size);
            count_symbols(count);
            assign_codes(build_tree(), 0, 0);
            write_block(pack_bits(count));
        }
    }
}
