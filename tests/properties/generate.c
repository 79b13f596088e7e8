#include "step.h"

enum { DEEPEST = 3 };

typedef struct {
    Step *step;
    Random random;
    Temper temper;
} Generator;

/* From none at all to about as long as others take to come by. */
static cml_time short_duration(Random *random)
{
    return one_in(random, 4) ? 0 : (cml_time)random_below(random, 1U << (8 + random_below(random, 11)));
}

static Node *add_nodes(Step *step, Node *parent, int count)
{
    Node *nodes = &step->nodes[step->node_count];
    step->node_count += count;
    for (int i = 0; i < count; i++)
        nodes[i] = (Node){.kind = NODE_WAIT, .limit = CML_FOREVER, .parent = parent, .step = step};
    if (parent) {
        parent->children = nodes;
        parent->child_count = count;
    }
    return nodes;
}

static Node *begin_step(Step *step)
{
    step->node_count = 0;
    step->is_shielded = step->has_limit = step->has_failed = false;
    step->wants = 0;
    step->winner = NULL;
    return add_nodes(step, NULL, 1);
}

static void generate_transfer(Generator *generator, Node *node)
{
    Random *random = &generator->random;
    const bool is_send = random_below(random, 8) < generator->temper.sends_in_eight;
    node->kind = is_send ? NODE_SEND : one_in(random, 16) ? NODE_DISCARD : NODE_RECEIVE;
    node->channel = (int)random_below(random, (uint32_t)world.channel_count);
    generator->step->wants |= wants_channel(node->channel, is_send);
}

static Quirk generate_quirk(Generator *generator)
{
    Random *random = &generator->random;
    if (generator->temper.may_fail && one_in(random, 16))
        return one_in(random, 3) ? QUIRK_FAILS_EARLY : QUIRK_FAILS_LATE;
    if (one_in(random, 20))
        return one_in(random, 2) ? QUIRK_RETURNS_EARLY : QUIRK_GIVES_ERROR;
    if (one_in(random, 6))
        return QUIRK_BINDS;
    return one_in(random, 2) ? QUIRK_NONE : one_in(random, 2) ? QUIRK_YIELDS : QUIRK_WAITS_AGAIN;
}

static void generate_wait(Generator *generator, Node *node, int depth);

static void generate_event(Generator *generator, Node *node, int depth)
{
    Step *step = generator->step;
    const uint32_t roll = random_below(&generator->random, 24);
    if (roll < 7 && depth < DEEPEST && step->node_count + MOST_CHILDREN <= MOST_NODES) {
        node->quirk = generate_quirk(generator);
        generate_wait(generator, node, depth + 1);
    } else if (roll == 7) {
        node->kind = NODE_READ;
        step->wants |= WANTS_IVAR;
    } else if (roll == 8) {
        node->kind = NODE_TIMER;
        node->duration = short_duration(&generator->random);
        step->wants |= WANTS_NOTHING;
    } else if (roll == 9 && node != node->parent->children) {
        node->kind = NODE_NEVER;
    } else if (roll == 10 && generator->temper.is_green) {
        node->kind = NODE_CALL;
        node->errand = (Errand)random_below(&generator->random, ERRAND_COUNT);
        node->duration = short_duration(&generator->random);
        step->wants |= WANTS_NOTHING;
    } else {
        generate_transfer(generator, node);
    }
}

static void generate_wait(Generator *generator, Node *node, int depth)
{
    Random *random = &generator->random;
    Step *step = generator->step;
    const bool is_try = depth == 0 && one_in(random, 5);
    const bool is_call = generator->temper.is_plain ? !one_in(random, 8) : one_in(random, 3);
    if (is_try)
        node->manner = is_call ? BY_TRY_CALL : BY_TRY_CHOOSE;
    else
        node->manner = is_call ? BY_CALL : one_in(random, 8) ? BY_SYNC_FOR : BY_CHOOSE;
    node->is_array = one_in(random, 8);
    node->duration = short_duration(random);
    if (!is_try && one_in(random, 12))
        node->limit = short_duration(random);
    step->has_limit |= node->limit != CML_FOREVER || node->manner == BY_SYNC_FOR;
    if (is_try || step->has_limit)
        step->wants |= WANTS_NOTHING;

    const int count = node->manner >= BY_CHOOSE ? 1 + (int)random_below(random, MOST_CHILDREN) : 1;
    Node *children = add_nodes(step, node, count);
    for (int i = 0; i < count; i++) {
        if (is_call)
            generate_transfer(generator, &children[i]);
        else
            generate_event(generator, &children[i], depth);
    }
}

void step_generate(Step *step, Random random, Temper temper)
{
    Generator generator = {step, random, temper};
    generate_wait(&generator, begin_step(step), 0);
    step->is_shielded = one_in(&generator.random, 10);
    if (!step->is_shielded)
        step->wants |= WANTS_CANCEL;
}

void step_generate_try(Step *step, int channel, bool is_send)
{
    Node *root = begin_step(step);
    root->manner = BY_TRY_CALL;
    Node *leaf = add_nodes(step, root, 1);
    leaf->kind = is_send ? NODE_SEND : NODE_RECEIVE;
    leaf->channel = channel;
}
