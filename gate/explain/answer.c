#include "gate/explain/answer.h"

#include "gate/explain/lead.h"
#include "gate/explain/parts.h"
#include "gate/explain/subject.h"
#include "gate/explain/waits.h"
#include "store/memo.h"

/* A slow device fails hundreds of metrics, and each question reads all runs. */
enum {
    MOST_QUESTIONS = 6, /* of those that a profile measures directly, and again of the others */
};

enum worth {
    NOTHING,
    A_PART,
    A_WAIT,
    A_LIBRARY,
    CODE,
};

static enum worth worth_of(const struct td_explanation *explanation)
{
    const struct td_lead *lead = td_explanation_lead(explanation);
    if (!lead)
        return td_waits_lead(explanation->waits).name ? A_WAIT : NOTHING;
    if (td_lead_names_code(lead))
        return CODE;
    return lead->part.kind == TD_COST_LIBRARY ? A_LIBRARY : A_PART;
}

static bool read_waits(const struct td_inquiry *inquiry, const struct td_question *question,
                       bool is_brief, struct td_explanation *explanation)
{
    struct td_wait_question of_waits = {.metric = question->metric,
                                        .unit = question->unit,
                                        .baseline = question->baseline,
                                        .candidate = question->candidate,
                                        .runs = question->runs,
                                        .is_brief = is_brief};
    g_clear_pointer(&explanation->waits, td_waits_free);
    return td_explain_waits(inquiry->db, &of_waits, &explanation->waits, inquiry->err);
}

static bool find_leads(const struct td_inquiry *inquiry, const struct td_question *question,
                       struct td_profile_cache *cache, struct td_explanation *explanation)
{
    if (!question->has_changed || question->runs->len == 0) {
        explanation->no_function = question->has_changed ? TD_NO_SHARED_DEVICE : TD_NO_GROWTH;
        return true;
    }
    if (!read_waits(inquiry, question, true, explanation))
        return false;
    explanation->waits_metric = explanation->metric;
    explanation->no_function = TD_NOT_ON_CPU;
    return td_waits_lead(explanation->waits).name ||
           td_find_leads(inquiry, question, cache, explanation);
}

static struct td_explanation *answer_one(const struct td_inquiry *inquiry,
                                         const struct td_question *question,
                                         struct td_profile_cache *cache)
{
    g_autoptr(td_explanation) explanation = td_explanation_new();
    explanation->scenario = td_inquiry_text(inquiry, question->scenario);
    explanation->metric = td_inquiry_text(inquiry, question->metric);
    explanation->model = td_inquiry_text(inquiry, question->model);
    return find_leads(inquiry, question, cache, explanation) ? g_steal_pointer(&explanation) : NULL;
}

/* Equal texts have one address. */
static gboolean is_of_same_process(const void *a, const void *b)
{
    const struct td_cost_change *first = &((const struct td_lead *)a)->part;
    const struct td_cost_change *second = &((const struct td_lead *)b)->part;
    return first->process == second->process &&
           (first->kind == TD_COST_ALLOCATION_SITE) == (second->kind == TD_COST_ALLOCATION_SITE);
}

/* Keeps what another metric's answer adds: code in another process, or a wait. Returns whether it
 * took the waits. */
static bool merge(struct td_explanation *best, struct td_explanation *other)
{
    if (worth_of(other) == A_WAIT && !td_waits_lead(best->waits).name) {
        td_waits_free(best->waits);
        best->waits = g_steal_pointer(&other->waits);
        best->waits_metric = other->metric;
        return true;
    }
    if (worth_of(other) == CODE &&
        !g_ptr_array_find_with_equal_func(best->leads, td_explanation_lead(other),
                                          is_of_same_process, NULL)) {
        while (other->leads->len > 0)
            g_ptr_array_add(best->leads, g_ptr_array_steal_index(other->leads, 0));
        g_array_append_vals(best->renames, other->renames->data, other->renames->len);
    }
    return false;
}

struct td_explanation *td_answer(const struct td_inquiry *inquiry, const GPtrArray *questions,
                                 guint *chosen)
{
    /* The questions mostly have the same runs, and so ask much the same. */
    g_autoptr(td_memo) memo G_GNUC_UNUSED = td_memo_new(inquiry->db);
    g_auto(td_profile_cache) cache = {0};
    g_autoptr(td_explanation) best = NULL;
    guint asked[2] = {0}, best_waits = 0; /* the question that its waits answer */
    for (guint i = 0; i < questions->len; i++) {
        const struct td_question *question = questions->pdata[i];
        if (asked[td_is_measured_directly(question->metric)]++ >= MOST_QUESTIONS)
            continue;
        g_autoptr(td_explanation) other = answer_one(inquiry, question, &cache);
        if (!other)
            return NULL;
        guint other_waits = i;
        if (!best || worth_of(other) > worth_of(best)) {
            struct td_explanation *former = best;
            best = other;
            other = former;
            other_waits = best_waits;
            *chosen = best_waits = i;
        }
        if (other && merge(best, other))
            best_waits = other_waits;
    }
    /* Only the waits that are shown are read in full. */
    if (best && best->waits_metric &&
        !read_waits(inquiry, questions->pdata[best_waits], false, best))
        return NULL;
    const struct td_question *question = questions->pdata[*chosen];
    return td_add_parts(inquiry, question->runs, best) ? g_steal_pointer(&best) : NULL;
}
