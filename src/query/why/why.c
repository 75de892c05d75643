#include "query/why/why.h"

#include "query/why/begin_cpus.h"

enum {
    SLOW_FOR_FIELDS = 10,
    FEWEST_OTHERS = 3,
    TYPICAL_FACTOR = 3, /* of the median, past which no span is typical */
    /* For fields, a third of the inputs' parts are read again, within these bounds. */
    FEWEST_PARTS_AGAIN = 64,
    MOST_PARTS_AGAIN = 200,
};

bool why_passes_over(struct folding *folding, uint32_t name)
{
    return span_classes_is_system_call(&folding->classes, name) ||
           strncmp(span_classes_text(&folding->classes, name), "libc:", strlen("libc:")) == 0;
}

bool why_profile(struct profile_request request, struct profile *profile, struct notices *notices,
                 struct spur_error *error)
{
    struct notices met = {0};
    bool is_enough = false;
    request.may_skip_system_calls =
        !request.selection->patterns.count && !request.selection->filter && !request.wants_tree;
    bool sound = profile_gather(&request, profile, &met, error);
    for (size_t i = 0; i < profile->names.count; i++)
        is_enough |=
            !why_passes_over(request.selection->folding,
                             (uint32_t)(profile->names.items[i] - profile->by_number.items));
    if (sound && !is_enough && request.may_skip_system_calls && !profile->was_folded) {
        notices_free(&met);
        profile_free(profile);
        request.may_skip_system_calls = false;
        return profile_gather(&request, profile, notices, error);
    }
    for (size_t i = 0; i < met.list.count; i++)
        notices_add(notices, &met.list.items[i]);
    notices_free(&met);
    return sound;
}

static bool choose_spans(const struct why_request *request, struct why *why)
{
    struct folding *folding = request->selection->folding;
    why->slowest.wanted = request->count;
    for (size_t i = 0; i < why->sampler.begun.spans.count; i++)
        if (!slowest_consider(&why->slowest, &why->sampler.begun.spans.items[i].span))
            return false;
    for (int round = request->selection->patterns.count > 0;
         request->at_ns == SPUR_NO_TIME && round < 2 && !why->slowest.spans.count; round++) {
        for (uint32_t name = 1; name < why->sampler.by_name.count; name++) {
            const struct slowest *own = &why->sampler.by_name.items[name].slowest;
            for (size_t i = 0; i < own->spans.count && (round || !why_passes_over(folding, name));
                 i++)
                if (!slowest_consider(&why->slowest, &own->spans.items[i].span))
                    return false;
        }
    }
    slowest_sort(&why->slowest);
    why->has_only_waits = request->at_ns == SPUR_NO_TIME && !request->selection->patterns.count &&
                          !request->selection->filter && why->slowest.spans.count &&
                          why_passes_over(folding, why->slowest.spans.items->span.name);
    return true;
}

static bool is_read_again(const struct span *span, size_t part_count)
{
    size_t wanted = MIN(MAX(part_count / 3, (size_t)FEWEST_PARTS_AGAIN), (size_t)MOST_PARTS_AGAIN);
    return hash_word(hash_word(span->stream + 1) + span->part) % part_count < wanted;
}

static bool plan_typical(struct why *why, struct why_name *name)
{
    const struct sampled_name *sampled = &why->sampler.by_name.items[name->number];
    VECTOR(const struct span *) others = {0};
    bool sound = true;
    name->count = sampled->count;
    name->median_ns = why->profile.by_number.items[name->number].summary.percentiles[0].as.u64;
    for (size_t i = 0; sound && i < sampled->sample.count; i++)
        sound = slowest_has(&why->slowest, why->slowest.spans.count, &sampled->sample.items[i]) ||
                VECTOR_PUSH(&others, &sampled->sample.items[i]);
    size_t count = others.count;
    /* If over a quarter are slow, the middle half has some, and they would outweigh the rest. */
    for (size_t i = count / 4; sound && count >= FEWEST_OTHERS && i < count - count / 4 &&
                               others.items[i]->duration_ns / TYPICAL_FACTOR <=
                                   others.items[(count - 1) / 2]->duration_ns;
         i++, name->typical_count++) {
        name->shortest_typical_ns = others.items[count / 4]->duration_ns;
        name->longest_typical_ns = others.items[i]->duration_ns;
        sound = VECTOR_PUSH(&why->inquiries.list,
                            (struct inquiry){*others.items[i], .account = &name->typical});
    }
    VECTOR_FREE(&others);
    return sound;
}

/* Takes how many of that name are explained. */
static bool plan_fields(struct why *why, struct why_name *name, size_t explained_count,
                        size_t part_count)
{
    const struct sampled_name *sampled = &why->sampler.by_name.items[name->number];
    const struct slowest *slowest = &sampled->slowest;
    bool sound = true;
    /* Those that are not much slower than most would only blur what the slow ones share. */
    size_t most =
        MIN(slowest->spans.count,
            MAX(explained_count, MIN((size_t)SLOW_FOR_FIELDS, (size_t)sampled->count / 2)));
    uint64_t least_ns =
        name->median_ns +
        (slowest->spans.items[explained_count - 1].span.duration_ns -
         MIN(name->median_ns, slowest->spans.items[explained_count - 1].span.duration_ns)) /
            4;
    for (; sound && name->slow_count < most &&
           (name->slow_count < explained_count ||
            slowest->spans.items[name->slow_count].span.duration_ns >= least_ns);
         name->slow_count++)
        sound = VECTOR_PUSH(
            &why->study.cases,
            (struct field_case){slowest->spans.items[name->slow_count].span, .is_slow = true});
    for (size_t i = 0; sound && i < sampled->sample.count; i++) {
        if (slowest_has(slowest, name->slow_count, &sampled->sample.items[i]) ||
            (sampled->count > sampled->sample.count &&
             !is_read_again(&sampled->sample.items[i], part_count)))
            continue;
        sound =
            VECTOR_PUSH(&why->study.cases, (struct field_case){.span = sampled->sample.items[i]});
        name->rest_count++;
    }
    return sound;
}

static bool plan(const struct why_request *request, struct why *why)
{
    size_t count = why->slowest.spans.count,
           *counts = calloc(why->sampler.by_name.count + 1, sizeof *counts);
    bool sound = counts && (why->accounts = calloc(count + 1, sizeof *why->accounts)) &&
                 (why->names = calloc(MIN(count, why->sampler.name_count) + 1, sizeof *why->names));
    for (size_t i = 0; sound && i < count; i++) {
        const struct span *span = &why->slowest.spans.items[i].span;
        if (!counts[span->name]++)
            why->names[why->name_count++] = (struct why_name){
                span->name,
                .text = span_classes_text(&request->selection->folding->classes, span->name)};
        sound = VECTOR_PUSH(&why->inquiries.list,
                            (struct inquiry){*span, &why->accounts[i], .is_thorough = true});
    }
    size_t part_count = 1;
    for (size_t i = 0; i < request->selection->inputs->streams.count; i++)
        part_count += request->selection->inputs->streams.items[i]->part_count;
    for (size_t i = 0; sound && i < why->name_count; i++)
        sound = plan_typical(why, &why->names[i]) &&
                (request->at_ns != SPUR_NO_TIME ||
                 plan_fields(why, &why->names[i], counts[why->names[i].number], part_count));
    free(counts);
    return sound;
}

static bool compare(const struct why_request *request, struct why *why, struct why_name *name)
{
    struct place_names names = {&why->inquiries.paths, &request->selection->folding->classes};
    bool sound = contrast_add(&name->contrast, USUAL, &name->typical, name->typical_count, names);
    for (size_t i = 0; sound && i < why->slowest.spans.count; i++)
        sound = why->slowest.spans.items[i].span.name != name->number ||
                contrast_add(&name->contrast, ODD, &why->accounts[i], 1, names);
    return sound && field_study_find(&why->study, name->number, &name->findings);
}

bool why_gather(const struct why_request *request, struct why *why, struct notices *notices,
                struct spur_error *error)
{
    const struct selection *selection = request->selection;
    sampler_init(&why->sampler, MAX(request->count, (size_t)SLOW_FOR_FIELDS), request->at_ns);
    struct profile_request of_profile = {selection, request->threads, .sink = &why->sampler.sink};
    if (!(request->at_ns == SPUR_NO_TIME
              ? why_profile(of_profile, &why->profile, notices, error)
              : profile_gather(&of_profile, &why->profile, notices, error)))
        return false;
    sampler_settle(&why->sampler);
    bool are_folded = why->profile.was_folded;
    struct revisitor revisitor = {NULL, selection, are_folded, request->threads};
    if (!choose_spans(request, why) ||
        !slowest_print(&why->slowest, selection, are_folded, request->printer, notices) ||
        !plan(request, why) || !field_study_read(&why->study, revisitor) ||
        !begin_cpus_read(&why->inquiries, revisitor))
        return fail_memory(error);
    if (!inquiries_run(&why->inquiries, selection, request->threads, error))
        return false;
    for (size_t i = 0; i < why->name_count; i++)
        if (!compare(request, why, &why->names[i]))
            return fail_memory(error);
    return true;
}

const struct why_name *why_name_of(const struct why *why, const struct inquiry *inquiry)
{
    const struct why_name *name = why->names;
    while (name->number != inquiry->span.name)
        name++;
    return name;
}

void why_free(struct why *why)
{
    for (size_t i = 0; why->accounts && i < why->slowest.spans.count; i++)
        account_free(&why->accounts[i]);
    for (size_t i = 0; i < why->name_count; i++) {
        account_free(&why->names[i].typical);
        contrast_free(&why->names[i].contrast);
        VECTOR_FREE(&why->names[i].findings);
    }
    free(why->accounts);
    free(why->names);
    field_study_free(&why->study);
    inquiries_free(&why->inquiries);
    slowest_free(&why->slowest);
    sampler_free(&why->sampler);
    profile_free(&why->profile);
}
