#include "transport/s3/listing.h"

#include "transport/s3/request.h"

enum {
    MAX_PAGE_SIZE = 16 << 20, /* a page has up to 1,000 keys of up to 1,024 bytes */
};

/* The names in ListObjectsV2's answer, and in ListMultipartUploads'. */
static const struct form {
    const char *root, *entry, *time, *position;
} forms[] = {
    {"ListBucketResult", "Contents", "LastModified", "NextContinuationToken"},
    {"ListMultipartUploadsResult", "Upload", "Initiated", "NextKeyMarker"},
};

struct page {
    const struct form *form;
    struct td_s3_listing *listing;
    struct td_s3_entry entry; /* the one being read */
    bool is_whole;
};

static void clear_entry(void *element)
{
    struct td_s3_entry *entry = element;
    g_free(entry->key);
    g_free(entry->upload_id);
}

static void replace(char **text, const char *value)
{
    g_free(*text);
    *text = g_strdup(value);
}

/* What has no readable time is never old. */
static int64_t parse_time(const char *text)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    return time ? g_date_time_to_unix(time) : INT64_MAX;
}

static void on_text(GMarkupParseContext *parser, const char *data, gsize size, void *context,
                    G_GNUC_UNUSED GError **failure)
{
    struct page *page = context;
    const char *name = g_markup_parse_context_get_element(parser);
    g_autofree char *text = g_strndup(data, size);
    if (g_str_equal(name, "Key"))
        replace(&page->entry.key, text);
    else if (g_str_equal(name, "UploadId"))
        replace(&page->entry.upload_id, text);
    else if (g_str_equal(name, "Size"))
        page->entry.size = g_ascii_strtoull(text, NULL, 10);
    else if (g_str_equal(name, page->form->time))
        page->entry.time = parse_time(text);
    else if (g_str_equal(name, "IsTruncated"))
        page->listing->is_done = !g_str_equal(text, "true");
    else if (g_str_equal(name, page->form->position))
        replace(&page->listing->position, text);
    else if (g_str_equal(name, "NextUploadIdMarker"))
        replace(&page->listing->upload_position, text);
}

static void on_end(G_GNUC_UNUSED GMarkupParseContext *parser, const char *name, void *context,
                   G_GNUC_UNUSED GError **failure)
{
    struct page *page = context;
    page->is_whole = g_str_equal(name, page->form->root);
    if (!g_str_equal(name, page->form->entry))
        return;
    if (page->entry.key && (page->entry.upload_id || !page->listing->of_uploads))
        g_array_append_val(page->listing->entries, page->entry);
    else
        clear_entry(&page->entry);
    page->entry = (struct td_s3_entry){.time = INT64_MAX};
}

static bool parse_page(struct td_s3_listing *listing, const GString *xml, struct td_error *err)
{
    static const GMarkupParser callbacks = {.end_element = on_end, .text = on_text};
    struct page page = {&forms[listing->of_uploads], listing, .entry.time = INT64_MAX};
    g_autoptr(GMarkupParseContext) parser = g_markup_parse_context_new(&callbacks, 0, &page, NULL);
    g_autofree char *position = g_strjoin("/", listing->position, listing->upload_position, NULL);
    listing->is_done = true;
    bool ok = g_markup_parse_context_parse(parser, xml->str, (gssize)xml->len, NULL);
    clear_entry(&page.entry);
    g_autofree char *next = g_strjoin("/", listing->position, listing->upload_position, NULL);
    if (!ok || !page.is_whole)
        return td_fail(err, TD_E_S3_MISCONFIGURED, "the answer is no %s", page.form->root);
    return listing->is_done || !g_str_equal(position, next) ||
           td_fail(err, TD_E_S3_MISCONFIGURED, "the answer does not say where the list goes on");
}

static bool keep_piece(void *xml, struct td_bytes piece, G_GNUC_UNUSED uint64_t announced,
                       struct td_error *err)
{
    return g_string_append_len(xml, (const char *)piece.data, (gssize)piece.size)->len <=
               MAX_PAGE_SIZE ||
           td_fail(err, TD_E_S3_MISCONFIGURED, "a page has more than %d bytes", MAX_PAGE_SIZE);
}

static void add_parameter(GString *query, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(query, "%s%s=", query->len ? "&" : "", name);
    g_string_append_uri_escaped(query, value, NULL, false);
}

/* In the order of the names, for the signature. */
static GString *make_query(const struct td_s3_listing *listing)
{
    GString *query = g_string_new(NULL);
    add_parameter(query, listing->of_uploads ? "key-marker" : "continuation-token",
                  listing->position);
    add_parameter(query, "list-type", listing->of_uploads ? NULL : "2");
    add_parameter(query, "prefix", listing->under.key);
    add_parameter(query, "upload-id-marker", listing->upload_position);
    add_parameter(query, "uploads", listing->of_uploads ? "" : NULL);
    return query;
}

bool td_s3_list_next(struct td_s3_listing *listing, struct td_error *err)
{
    g_clear_pointer(&listing->entries, g_array_unref);
    listing->entries = g_array_new(false, false, sizeof(struct td_s3_entry));
    g_array_set_clear_func(listing->entries, clear_entry);

    struct td_s3_object bucket = listing->under;
    *bucket.key = '\0';
    g_autoptr(GString) query = make_query(listing);
    g_autoptr(GString) xml = g_string_new(NULL);
    struct td_s3_request request = {.method = "GET",
                                    .object = &bucket,
                                    .query = query->str,
                                    .on_content = keep_piece,
                                    .context = xml};
    struct td_s3_reply reply;
    return (td_s3_send(listing->config, &request, &reply, err) && parse_page(listing, xml, err)) ||
           td_fail_within(err, "cannot list %ss3://%s/%.200s",
                          listing->of_uploads ? "the multipart uploads in " : "", bucket.bucket,
                          listing->under.key);
}

void td_s3_listing_clear(struct td_s3_listing *listing)
{
    g_clear_pointer(&listing->entries, g_array_unref);
    g_clear_pointer(&listing->position, g_free);
    g_clear_pointer(&listing->upload_position, g_free);
}
