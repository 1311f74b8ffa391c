#include "server/api/lanes.h"

#include "server/jobs/waiting_line.h"
#include "transport/kafka/manifest.h"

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
    struct td_waiting_line lines[G_N_ELEMENTS(classes)]; /* with a turn for each lane */
    pthread_mutex_t lock;                                /* guards the holders */
    const struct td_request *holders[TD_LANE_COUNT];     /* NULL where the lane is free */
};

struct td_lanes *td_lanes_new(void)
{
    struct td_lanes *lanes = g_new(struct td_lanes, 1);
    *lanes = (struct td_lanes){.lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        lanes->lines[i] = td_waiting_line_make(
            "files", (unsigned)(classes[i].end_lane - classes[i].first_lane), UINT_MAX);
    return lanes;
}

void td_lanes_free(struct td_lanes *lanes)
{
    g_free(lanes);
}

int td_lanes_enter(struct td_lanes *lanes, const struct td_request *request, uint64_t size,
                   struct td_error *err)
{
    size_t i = 0;
    while (size > classes[i].max_size)
        i++;
    if (!td_waiting_line_enter(&lanes->lines[i], request, err))
        return -1;

    pthread_mutex_lock(&lanes->lock);
    int lane = classes[i].first_lane;
    while (lanes->holders[lane])
        lane++;
    lanes->holders[lane] = request;
    pthread_mutex_unlock(&lanes->lock);
    return lane;
}

/* The lane is free before the turn ends, so whoever gets a turn finds a lane. */
void td_lanes_leave(struct td_lanes *lanes, int lane)
{
    pthread_mutex_lock(&lanes->lock);
    const struct td_request *holder = g_steal_pointer(&lanes->holders[lane]);
    pthread_mutex_unlock(&lanes->lock);

    size_t i = 0;
    while (lane >= classes[i].end_lane)
        i++;
    td_waiting_line_leave(&lanes->lines[i], holder);
}
