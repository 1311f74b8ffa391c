#include "server/api/lanes.h"

#include "server/api/timed_wait.h"
#include "transport/kafka/manifest.h"

enum {
    TICK_US = 250 * 1000, /* between two looks at whether the client is still there */
};

/* A lane that sends chunks holds about 10 MiB, and one that sends single messages 2 MiB. */
static const struct size_class {
    uint64_t max_size;
    int first_lane, end_lane;
} classes[] = {
    {TD_CHUNK_SIZE, 0, 4},
    {32 << 20, 4, 6},
    {UINT64_MAX, 6, TD_LANE_COUNT},
};

struct td_lanes {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_taken[TD_LANE_COUNT];
    GQueue waiting[G_N_ELEMENTS(classes)]; /* of requests */
};

struct td_lanes *td_lanes_new(void)
{
    struct td_lanes *lanes = g_new0(struct td_lanes, 1);
    pthread_mutex_init(&lanes->lock, NULL);
    pthread_cond_init(&lanes->changed, NULL);
    return lanes;
}

void td_lanes_free(struct td_lanes *lanes)
{
    pthread_cond_destroy(&lanes->changed);
    pthread_mutex_destroy(&lanes->lock);
    g_free(lanes);
}

static int take_free_lane(struct td_lanes *lanes, const struct size_class *size_class)
{
    for (int lane = size_class->first_lane; lane < size_class->end_lane; lane++) {
        if (!lanes->is_taken[lane]) {
            lanes->is_taken[lane] = true;
            return lane;
        }
    }
    return -1;
}

int td_lanes_enter(struct td_lanes *lanes, const struct td_request *request, uint64_t size,
                   struct td_error *err)
{
    const struct size_class *size_class = classes;
    while (size > size_class->max_size)
        size_class++;
    GQueue *waiting = &lanes->waiting[size_class - classes];

    pthread_mutex_lock(&lanes->lock);
    g_queue_push_tail(waiting, (void *)request);
    int lane = -1;
    for (;;) {
        if (g_queue_peek_head(waiting) == request)
            lane = take_free_lane(lanes, size_class);
        if (lane >= 0 || td_request_client_has_gone(request))
            break;
        td_wait_until(&lanes->changed, &lanes->lock, g_get_monotonic_time() + TICK_US);
    }
    g_queue_remove(waiting, request);
    pthread_cond_broadcast(&lanes->changed);
    pthread_mutex_unlock(&lanes->lock);

    if (lane < 0)
        td_fail(err, TD_E_CANCELLED, "the client has gone");
    return lane;
}

void td_lanes_leave(struct td_lanes *lanes, int lane)
{
    pthread_mutex_lock(&lanes->lock);
    lanes->is_taken[lane] = false;
    pthread_cond_broadcast(&lanes->changed);
    pthread_mutex_unlock(&lanes->lock);
}
