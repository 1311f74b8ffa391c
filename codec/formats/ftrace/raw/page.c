#include "codec/formats/ftrace/raw/page.h"

#include "codec/formats/ftrace/format.h"

/* From Linux's ring_buffer.h. An entry starts with 5 bits of type and 27 of time. */
enum {
    TYPE_BITS = 5,
    DELTA_BITS = 27,
    TYPE_LONG_EVENT = 0, /* types 1 to 28 are an event's size in words */
    TYPE_PADDING = 29,
    TYPE_TIME_EXTEND = 30,
    TYPE_TIME_STAMP = 31,
    WORD = 4,
};

#define MISSED_EVENTS (UINT64_C(1) << 31)
#define MISSED_COUNT_STORED (UINT64_C(1) << 30)
#define STAMP_MASK ((UINT64_C(1) << 59) - 1)

bool td_page_layout_read(struct td_page_layout *layout, struct td_bytes header_page)
{
    struct td_bytes before, commit;
    if (!td_bytes_split(header_page, " commit;", &before, &commit))
        return false;
    layout->long_size = td_bytes_contains(td_bytes_take_line(&commit), "size:4;") ? 4 : 8;
    return true;
}

struct td_page td_page_open(struct td_page_layout layout, struct td_bytes bytes)
{
    struct td_reader in = td_reader(bytes);
    in.big_endian = layout.big_endian;
    struct td_page page = {.is_hongmeng = layout.is_hongmeng};
    page.time = page.base = td_read_u64(&in);
    if (layout.is_hongmeng) {
        uint64_t size = td_read_u64(&in);
        page.cpu = td_read_u8(&in);
        page.in = td_read_part(&in, size < in.left ? size : in.left);
        return page;
    }
    uint64_t commit = (uint64_t)td_format_read_number(&in, layout.long_size, false);
    page.in = td_read_part(&in, commit & (MISSED_COUNT_STORED - 1));
    if (commit & MISSED_COUNT_STORED)
        page.lost = (uint64_t)td_format_read_number(&in, layout.long_size, false);
    if (commit & MISSED_EVENTS && !page.lost)
        page.lost = 1;
    return page;
}

static bool take_event(struct td_page *page, uint64_t size)
{
    page->event = td_read_part(&page->in, size);
    size_t padding = -size % WORD;
    td_read_bytes(&page->in, padding < page->in.left ? padding : page->in.left);
    return !page->in.failed;
}

static bool next_hongmeng(struct td_page *page)
{
    if (page->in.left < sizeof(uint32_t) + sizeof(uint16_t))
        return false;
    page->time = page->base + td_read_u32(&page->in);
    uint16_t size = td_read_u16(&page->in);
    return size && take_event(page, size);
}

static bool next_linux(struct td_page *page)
{
    struct td_reader *in = &page->in;
    while (in->left) {
        uint32_t header = td_read_u32(in);
        uint64_t type = header & ((1 << TYPE_BITS) - 1), delta = header >> TYPE_BITS;
        if (in->big_endian) { /* bit fields start from the other end */
            type = header >> DELTA_BITS;
            delta = header & ((1 << DELTA_BITS) - 1);
        }
        if (type == TYPE_PADDING && !delta) /* the rest is unused */
            return false;
        if (type >= TYPE_TIME_EXTEND)
            delta += (uint64_t)td_read_u32(in) << DELTA_BITS;
        page->time =
            type == TYPE_TIME_STAMP ? (page->time & ~STAMP_MASK) | delta : page->time + delta;

        if (type == TYPE_PADDING) /* an event that was discarded */
            td_read_bytes(in, (uint64_t)td_read_u32(in) - WORD);
        else if (type < TYPE_PADDING)
            return take_event(page, type == TYPE_LONG_EVENT ? (uint64_t)td_read_u32(in) - WORD
                                                            : type * WORD);
    }
    return false;
}

bool td_page_next(struct td_page *page)
{
    return page->is_hongmeng ? next_hongmeng(page) : next_linux(page);
}
