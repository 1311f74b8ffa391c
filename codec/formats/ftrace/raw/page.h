/* Walks the events of one page of a kernel's trace buffer. Safe on any thread. */
#ifndef TD_RAW_PAGE_H
#define TD_RAW_PAGE_H

#include "base/reader.h"

struct td_page_layout {
    bool is_hongmeng;
    size_t long_size; /* Linux's */
    bool big_endian;
};

/* Takes the size of a long from tracefs's `header_page`, if that gives one. A file's own word is
 * about the recorder, which can be 32-bit under a 64-bit kernel. */
bool td_page_layout_read(struct td_page_layout *layout, struct td_bytes header_page);

struct td_page {
    bool is_hongmeng;
    struct td_reader in; /* has failed if the page is damaged */
    uint32_t cpu;        /* HongMeng only */
    uint64_t lost;       /* events before this page; 1 if the kernel does not say how many */
    uint64_t base;

    /* The current event. */
    uint64_t time;
    struct td_reader event;
};

struct td_page td_page_open(struct td_page_layout layout, struct td_bytes bytes);

/* False at the end, or on damage. */
bool td_page_next(struct td_page *page);

#endif
