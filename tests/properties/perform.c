/* Performs a step, and checks the rules for choices as it goes. */
#include "step.h"

#define UNTOUCHED UINT64_MAX

enum { EARLY_RESULT = 7 };

static int run_branch(void *arg);

static void *handle_of(const Node *node)
{
    return world.channels[node->channel].handle;
}

static cml_event prepare_event(Node *node)
{
    switch (node->kind) {
    case NODE_SEND:
        node->value = ledger_issue(node->channel);
        return cml_event_(CML_GIVE_, handle_of(node), &node->value, 0);
    case NODE_RECEIVE:
        node->value.words[0] = UNTOUCHED;
        return cml_event_(CML_TAKE_, handle_of(node), &node->value, 0);
    case NODE_DISCARD:
        return cml_event_(CML_TAKE_, handle_of(node), NULL, 0);
    case NODE_READ:
        return cml_on_ivar(world.ivar, &node->ivar_value);
    case NODE_TIMER:
        return node->duration == 0 ? cml_always() : cml_after(node->duration);
    case NODE_NEVER:
        return cml_never();
    case NODE_CALL:
        return cml_on_return(run_call, node);
    default:
        return cml_branch(run_branch, node);
    }
}

static ssize_t wait_for_one(const Node *node, cml_event event)
{
    if (node->manner == BY_SYNC_FOR)
        return cml_sync_for(event, node->duration);
    if (event.kind_ == CML_GIVE_)
        return (node->manner == BY_CALL ? cml_send_raw : cml_try_send_raw)(event.object_, event.data_);
    return (node->manner == BY_CALL ? cml_recv_raw : cml_try_recv_raw)(event.object_, event.data_);
}

static cml_choice choose_among(const Node *node, const cml_event *events)
{
    cml_choice (*choose)(const cml_event *, size_t) = node->manner == BY_CHOOSE ? cml_choose_n : cml_try_choose_n;
    if (!node->is_array)
        return choose(events, (size_t)node->child_count);
    cml_choice choice = {.index = -1};
    const cml_event any = cml_on_any(events, (size_t)node->child_count, &choice.index);
    choice.result = choose(&any, 1).result;
    return choice;
}

static cml_choice wait_for_children(Node *node)
{
    cml_event events[MOST_CHILDREN] = {prepare_event(node->children)};
    for (int i = 1; i < node->child_count; i++)
        events[i] = prepare_event(&node->children[i]);
    if (node->manner >= BY_CHOOSE)
        return choose_among(node, events);
    const ssize_t result = wait_for_one(node, events[0]);
    return (cml_choice){result >= 0 || result == CML_CLOSED ? 0 : -1, result};
}

static bool is_on_winning_path(const Node *node)
{
    const Node *at = node->step->winner;
    while (at && at != node)
        at = at->parent;
    return at != NULL;
}

static void declare_winner(const Node *node)
{
    REQUIRE(!node->step->winner, "E1: a choice committed two events");
    node->step->winner = node;
}

static void expect_losers_ended(const Step *step)
{
    for (int i = 1; i < step->node_count && !step->has_failed; i++)
        REQUIRE(!step->nodes[i].is_running || is_on_winning_path(&step->nodes[i]),
                "E6: the winner went on before a loser had ended");
}

static void record_commit(const Node *leaf, int status, Span span)
{
    declare_winner(leaf);
    expect_losers_ended(leaf->step);
    REQUIRE(leaf->kind != NODE_NEVER, "E1: cml_never was committed");
    if (status == CML_CLOSED && leaf->kind <= NODE_DISCARD) {
        REQUIRE(leaf->kind != NODE_RECEIVE || leaf->value.words[0] == 0, "C5: CML_CLOSED did not zero the value");
        ledger_refused(leaf->channel, leaf->kind == NODE_SEND, status, span);
        return;
    }
    REQUIRE(status == CML_OK, "E1: an event gave '%s'", cml_strerror(status));
    if (leaf->kind == NODE_SEND)
        ledger_sent(&leaf->value, span);
    else if (leaf->kind == NODE_READ)
        ledger_read_ivar(leaf->ivar_value);
    else if (leaf->kind == NODE_TIMER || leaf->kind == NODE_CALL)
        REQUIRE(cml_now() - leaf->step->began_at >= leaf->duration, "E8: a timer fired early");
    else
        ledger_received(leaf->channel, leaf->kind == NODE_RECEIVE ? &leaf->value : NULL, span);
}

static int wait_and_record(void *arg)
{
    Node *node = arg;
    const cml_choice choice = wait_for_children(node);
    expect_bound(node);
    const Span span = {node->step->began, ledger_now()};
    for (int i = 0; i < node->child_count; i++) {
        const Node *child = &node->children[i];
        if (i == choice.index && child->kind == NODE_WAIT)
            REQUIRE(choice.result == child->result, "E6: the choice's result is not its winner's");
        else if (i == choice.index)
            record_commit(child, (int)choice.result, span);
        else if (child->kind == NODE_RECEIVE)
            REQUIRE(child->value.words[0] == UNTOUCHED, "E1: a receive that lost has taken a value");
        if (choice.result == CML_AGAIN && child->kind <= NODE_DISCARD)
            ledger_refused(child->channel, child->kind == NODE_SEND, CML_AGAIN, span);
    }
    return (int)choice.result;
}

static int wait_within_limit(void *arg)
{
    const Node *node = arg;
    return cml_within(node->limit, wait_and_record, arg);
}

static void expect_nack_by_outcome(const Node *node)
{
    const bool is_ready = cml_try_choose(cml_on_nack(node->nack)).index == 0;
    REQUIRE(is_ready != is_on_winning_path(node), "E7: the nack of a %s",
            is_ready ? "winner is ready" : "loser is not ready");
}

static void fail_on_quirk(Node *node, Quirk quirk)
{
    if (node->quirk != quirk)
        return;
    node->step->has_failed = true;
    cml_fail("as generated");
}

static int pause_briefly(void *unused)
{
    (void)unused;
    return cml_sleep(CML_US(1));
}

static int do_branch(void *arg)
{
    Node *node = arg;
    fail_on_quirk(node, QUIRK_FAILS_EARLY);
    if (node->quirk == QUIRK_GIVES_ERROR)
        return -EIO;
    if (node->quirk == QUIRK_RETURNS_EARLY) {
        declare_winner(node);
        return EARLY_RESULT;
    }
    if (node->quirk == QUIRK_YIELDS)
        CML_TRY(cml_yield());
    const int result = wait_within_limit(node);
    /* A canceled thread's try may refuse a wait at once, and decide only when the branch returns. */
    if (result != CML_CANCELED || node->step->nodes[0].manner != BY_TRY_CHOOSE)
        expect_nack_by_outcome(node);
    else
        return result;
    fail_on_quirk(node, QUIRK_FAILS_LATE);
    if (node->quirk == QUIRK_WAITS_AGAIN)
        REQUIRE(cml_shielded(pause_briefly, NULL) == CML_OK, "K2: a shielded wait was interrupted");
    return result;
}

static int run_branch(void *arg)
{
    Node *node = arg;
    REQUIRE(!node->nack && !node->step->winner, "E3, E4: a branch started twice, or after another had won");
    node->nack = cml_nack_new();
    EXPECT(node->nack != NULL);
    node->is_running = true;
    node->result = node->quirk == QUIRK_BINDS ? cml_with_value(&node_key, node, do_branch, node) : do_branch(node);
    node->is_running = false;
    return node->result;
}

int step_perform(Step *step)
{
    step->began_at = cml_now();
    step->began = ledger_now();
    const int result =
        step->is_shielded ? cml_shielded(wait_within_limit, step->nodes) : wait_within_limit(step->nodes);
    const bool has_winner = step->winner != NULL;
    REQUIRE(has_winner == (result >= 0 || result == CML_CLOSED), "K1: a step %s a commit gave '%s'",
            has_winner ? "with" : "without", cml_strerror(result));
    REQUIRE(result != CML_TIMEOUT || step->has_limit, "K4: a step without a limit timed out");
    REQUIRE(has_winner || result == CML_TIMEOUT || result == CML_CANCELED || result == CML_AGAIN || result == -EIO,
            "a step gave '%s'", cml_strerror(result));
    return result;
}

void step_settle(Step *step)
{
    for (int i = 1; i < step->node_count; i++) {
        const Node *node = &step->nodes[i];
        REQUIRE(!node->is_running || step->has_failed, "E6: a branch outlived its choice");
        REQUIRE(!node->is_running || node->kind != NODE_CALL, "W1: a call outlived its choice");
        if (node->nack)
            expect_nack_by_outcome(node);
        cml_release(node->nack);
    }
    step->node_count = 0;
}
