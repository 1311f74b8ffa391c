#include "codec/formats/htrace/plugins/record.h"

#include "base/wire.h"

enum {
    FIELD_NAME = 1,
    FIELD_DATA = 3,
    FIELD_CLOCK_ID = 4,
    FIELD_SECONDS = 5,
    FIELD_NANOSECONDS = 6,
    FIELD_VERSION = 7,
    FIELD_SAMPLE_INTERVAL = 8,
    FIELD_COUNT,
};

bool td_record_read(struct td_bytes bytes, struct td_record *record)
{
    struct td_field fields[FIELD_COUNT] = {[FIELD_DATA].bytes = td_bytes_head(bytes, 0)};
    struct td_reader in = td_reader(bytes);
    for (struct td_field field; td_next_field(&in, &field);) {
        uint32_t number = td_field_number(&field);
        bool is_text = number == FIELD_NAME || number == FIELD_DATA || number == FIELD_VERSION;
        if (number >= FIELD_COUNT)
            continue;
        if (field.tag != (is_text ? TD_TAG(number, BYTES) : TD_TAG(number, VARINT)))
            return false;
        fields[number] = field;
    }
    *record = (struct td_record){
        .name = fields[FIELD_NAME].bytes,
        .version = fields[FIELD_VERSION].bytes,
        .data = fields[FIELD_DATA].bytes,
        .sample_interval = (uint32_t)fields[FIELD_SAMPLE_INTERVAL].value,
        .clock = td_clock_from_linux_id((int64_t)fields[FIELD_CLOCK_ID].value),
        .time = td_nanoseconds(fields[FIELD_SECONDS].value, fields[FIELD_NANOSECONDS].value)};
    return !in.failed;
}
