#include "base/digests.h"

#include <pthread.h>

enum {
    BLOCK_SIZE = 64,
    PREFETCH_DISTANCE = 2048, /* the processor's own stops at each page's end */
};

struct td_digests {
    struct td_bytes file, part;
    pthread_mutex_t mutex;             /* guards the rest */
    struct td_sha256 of_file, of_part; /* empty until computed */
};

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

#define WITH_SHA __attribute__((target("sha,ssse3")))

/* The eight words a to h of FIPS 180-4, in the order that the instructions take. */
struct state {
    __m128i abef, cdgh;
};

static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static bool has_instructions(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_SHA);
}

static struct state first_state(void)
{
    static const uint32_t feba_hgdc[] = {0x9b05688c, 0x510e527f, 0xbb67ae85, 0x6a09e667,
                                         0x5be0cd19, 0x1f83d9ab, 0xa54ff53a, 0x3c6ef372};
    struct state state;
    memcpy(&state, feba_hgdc, sizeof state);
    return state;
}

/* The block's words 4 * step to 4 * step + 3. `recent` has the 16 before them, by step % 4. */
WITH_SHA G_ALWAYS_INLINE static inline __m128i next_words(const uint8_t *block, size_t step,
                                                          const __m128i recent[4])
{
    if (step < 4)
        return _mm_shuffle_epi8(_mm_loadu_si128((const __m128i_u *)block + step),
                                _mm_set_epi64x(0x0c0d0e0f08090a0b, 0x0405060700010203));
    __m128i last = recent[(step + 3) % 4];
    __m128i sums = _mm_add_epi32(_mm_sha256msg1_epu32(recent[step % 4], recent[(step + 1) % 4]),
                                 _mm_alignr_epi8(last, recent[(step + 2) % 4], 4));
    return _mm_sha256msg2_epu32(sums, last);
}

WITH_SHA G_ALWAYS_INLINE static inline void do_four_rounds(struct state *state, __m128i words)
{
    state->cdgh = _mm_sha256rnds2_epu32(state->cdgh, state->abef, words);
    state->abef = _mm_sha256rnds2_epu32(state->abef, state->cdgh, _mm_shuffle_epi32(words, 0x0e));
}

static struct state sum_of(struct state a, struct state b)
{
    return (struct state){_mm_add_epi32(a.abef, b.abef), _mm_add_epi32(a.cdgh, b.cdgh)};
}

/* Adds the whole blocks of `bytes` to one state, or to two. Inlined, since with a test of `other`
 * left in the loop, the compiler puts the two states' rounds after each other and not in turns. */
WITH_SHA G_ALWAYS_INLINE static inline void add_to_states(struct state *one, struct state *other,
                                                          struct td_bytes bytes)
{
    struct state first = *one, second = other ? *other : first;
    for (size_t at = 0; bytes.size - at >= BLOCK_SIZE; at += BLOCK_SIZE) {
        struct state first_before = first, second_before = second;
        __m128i recent[4] = {0};
        __builtin_prefetch(bytes.data + MIN(at + PREFETCH_DISTANCE, bytes.size));
#pragma GCC unroll 16
        for (size_t step = 0; step < 16; step++) {
            recent[step % 4] = next_words(bytes.data + at, step, recent);
            __m128i words = _mm_add_epi32(
                recent[step % 4], _mm_loadu_si128((const __m128i_u *)round_constants + step));
            do_four_rounds(&first, words);
            if (other)
                do_four_rounds(&second, words);
        }
        first = sum_of(first, first_before);
        second = sum_of(second, second_before);
    }
    *one = first;
    if (other)
        *other = second;
}

WITH_SHA static void add_blocks(struct state *state, struct td_bytes bytes)
{
    add_to_states(state, NULL, bytes);
}

/* Adds what follows the first `done` bytes, which are whole blocks, and the padding. */
static struct td_sha256 finish(struct state state, struct td_bytes bytes, size_t done)
{
    add_blocks(&state, td_bytes_skip(bytes, done));
    uint8_t last[2 * BLOCK_SIZE] = {0};
    uint64_t bits = GUINT64_TO_BE((uint64_t)bytes.size * 8);
    size_t left = bytes.size % BLOCK_SIZE;
    size_t size = left + sizeof bits < BLOCK_SIZE ? BLOCK_SIZE : 2 * BLOCK_SIZE;
    memcpy(last, bytes.data + bytes.size - left, left);
    last[left] = 0x80;
    memcpy(last + size - sizeof bits, &bits, sizeof bits);
    add_blocks(&state, td_bytes(last, size));

    static const size_t places[] = {3, 2, 7, 6, 1, 0, 5, 4}; /* of a to h */
    uint32_t words[8], raw[8];
    memcpy(words, &state, sizeof words);
    for (size_t i = 0; i < G_N_ELEMENTS(raw); i++)
        raw[i] = GUINT32_TO_BE(words[places[i]]);
    return td_sha256_from_raw((const uint8_t *)raw);
}

WITH_SHA static void compute_both(struct td_digests *digests)
{
    size_t before = (size_t)(digests->part.data - digests->file.data);
    size_t shared = digests->part.size / BLOCK_SIZE * BLOCK_SIZE;
    struct state file = first_state(), part = first_state();
    add_blocks(&file, td_bytes_head(digests->file, before));
    add_to_states(&file, &part, digests->part);
    digests->of_file = finish(file, digests->file, before + shared);
    digests->of_part = finish(part, digests->part, shared);
}
#else
static bool has_instructions(void)
{
    return false;
}

static void compute_both(G_GNUC_UNUSED struct td_digests *digests)
{
    g_assert_not_reached();
}
#endif

struct td_digests *td_digests_new(struct td_bytes file, struct td_bytes part)
{
    if (!part.size || (part.data - file.data) % BLOCK_SIZE != 0 || !has_instructions())
        return NULL;
    struct td_digests *digests = g_new(struct td_digests, 1);
    *digests = (struct td_digests){.file = file, .part = part, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return digests;
}

void td_digests_free(struct td_digests *digests)
{
    g_free(digests);
}

static bool is_same_memory(struct td_bytes a, struct td_bytes b)
{
    return a.data == b.data && a.size == b.size;
}

struct td_sha256 td_digests_of(struct td_digests *digests, struct td_bytes bytes)
{
    bool is_file = digests && is_same_memory(bytes, digests->file);
    bool is_part = digests && is_same_memory(bytes, digests->part);
    if (!is_file && !is_part)
        return td_sha256_of(bytes);
    pthread_mutex_lock(&digests->mutex);
    if (!*digests->of_file.hex)
        compute_both(digests);
    pthread_mutex_unlock(&digests->mutex);
    return is_file ? digests->of_file : digests->of_part;
}
