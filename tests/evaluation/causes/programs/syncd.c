/* The other process on the device: it checksums SYNC_BLOCKS blocks. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned char block[65536];

__attribute__((noinline)) uint32_t checksum_block(uint32_t seed)
{
    uint32_t low = seed, high = 0;
    for (size_t i = 0; i < sizeof block; i++) {
        low = (low + block[i]) % 65521;
        high = (high + low) % 65521;
    }
    return high << 16 | low;
}

int main(void)
{
    int blocks = getenv("SYNC_BLOCKS") ? (int)strtol(getenv("SYNC_BLOCKS"), NULL, 10) : 100;
    uint32_t sum = 1;
    for (int i = 0; i < blocks; i++) {
        block[sum % sizeof block]++;
        sum = checksum_block(sum);
    }
    printf("%u\n", sum);
}
