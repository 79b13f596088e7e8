/* Choice, with a handler for each case. */
#ifndef CML_CHOICE_HPP
#define CML_CHOICE_HPP

#include "support.hpp"

namespace cml_
{

struct NoHandler {
    void operator()() const noexcept
    {
    }
};

/* A handler without a parameter is called only for a status that is not negative. */
template <class Handler> int handle_status(Handler &handler, ssize_t status)
{
    const int narrow = static_cast<int>(status);
    if constexpr (std::is_invocable_v<Handler &, ssize_t>)
        return status_of(narrow, handler, status);
    else
        return status < 0 ? narrow : status_of(narrow, handler);
}

/* The steps that a choice takes with each case, in order. Every case also has event(), called after prepare, and
 * handle(status), called on the winner after settle. */
struct Case {
    static constexpr bool is_reusable = true;

    template <class... Cases> static bool prepare(Cases &.../*all*/) noexcept /* false without memory */
    {
        return true;
    }

    static void commit(ssize_t /*status*/) noexcept /* for the winner alone */
    {
    }

    static void settle() noexcept
    {
    }

    static void rethrow() noexcept
    {
    }
};

template <class Handler> struct Waiting : Case {
    cml_event awaited;
    Handler handler;

    cml_event event() const noexcept
    {
        return awaited;
    }

    int handle(ssize_t status)
    {
        return handle_status(handler, status);
    }
};

template <bool is_branch, class F, class Handler> struct Calling : Case {
    Call<F> call;
    Handler handler;
    const char *site;

    cml_event event() noexcept
    {
        if (call.thrown) /* left by an earlier choice that threw another exception */
            call.thrown = nullptr;
        return is_branch ? cml_branch(Call<F>::enter, &call) : cml_on_return_raw(site, Call<F>::enter, &call);
    }

    int handle(ssize_t status)
    {
        call.rethrow();
        return handle_status(handler, status);
    }

    void rethrow()
    {
        call.rethrow();
    }
};

template <class... Cases> inline int decide(cml_choice (*choose)(const cml_event *, std::size_t), Cases &&...cases)
{
    static_assert(sizeof...(Cases) > 0 && (std::is_base_of_v<Case, std::decay_t<Cases>> && ...),
                  "a choice takes cases: wrap a cml_event in cml::on");
    static_assert(((std::decay_t<Cases>::is_reusable || !std::is_reference_v<Cases>)&&...),
                  "a send uses its value up, so call on_send anew for each choice");
    cml_choice choice = {-1, -ENOMEM};
    if ((cases.prepare(cases...) && ...)) {
        const cml_event events[] = {cases.event()...};
        choice = choose(events, sizeof...(Cases));
    }
    int index = 0;
    ((index++ == choice.index ? cases.commit(choice.result) : void()), ...);
    (cases.settle(), ...);
    int status = static_cast<int>(choice.result);
    index = 0;
    (void)((index++ == choice.index && ((status = cases.handle(choice.result)), true)) || ...);
    (cases.rethrow(), ...);
    return status;
}

} // namespace cml_

namespace cml
{

/* Makes any C event a case. The handler takes the event's result, or nothing. */
template <class Handler = cml_::NoHandler> [[nodiscard]] auto on(cml_event event, Handler handler = {})
{
    return cml_::Waiting<Handler>{{}, event, std::move(handler)};
}

template <class Handler = cml_::NoHandler> [[nodiscard]] auto after(duration length, Handler handler = {})
{
    return on(cml_after(length.count()), std::move(handler));
}

/* cml_branch as a case: fn's first wait joins the choice. */
template <class F, class Handler = cml_::NoHandler> [[nodiscard]] auto branch(F fn, Handler handler = {})
{
    return cml_::Calling<true, F, Handler>{{}, {std::move(fn)}, std::move(handler), nullptr};
}

/* cml_on_return as a case: ready once fn, on a new thread, has returned. */
template <class F, class Handler = cml_::NoHandler>
[[nodiscard]] auto on_return(F fn, Handler handler = {}, cml_::Site site = cml_::Site::here())
{
    return cml_::Calling<false, F, Handler>{
        {}, {std::move(fn)}, std::move(handler), cml_::label_of<cml_::Call<F>>("", site).place};
}

/* Commits one case and returns its handler's result. Returns the event's result if the handler is void or is not
 * called, and the reason if no case commits. A winner's exception is rethrown instead of calling its handler; a loser's
 * is rethrown after the winner's handler. */
template <class... Cases> [[nodiscard]] int choose(Cases &&...cases)
{
    return cml_::decide(cml_choose_n, std::forward<Cases>(cases)...);
}

/* Like choose, but commits the first ready case. */
template <class... Cases> [[nodiscard]] int choose_first(Cases &&...cases)
{
    return cml_::decide(cml_choose_first_n, std::forward<Cases>(cases)...);
}

/* Like choose, but returns CML_AGAIN if no case is ready. */
template <class... Cases> [[nodiscard]] int try_choose(Cases &&...cases)
{
    return cml_::decide(cml_try_choose_n, std::forward<Cases>(cases)...);
}

/* One attempt of a race. `result` is what fn returned, CML_FAILED if it threw, or CML_CANCELED if it never started. */
template <class F> struct racer {
    explicit racer(F fn, duration delay = 0, cml_::Site site = cml_::Site::here())
        : call_{std::move(fn)}, delay_(delay), site_(cml_::label_of<cml_::Call<F>>("", site).place)
    {
    }

    int result = CML_CANCELED;
    cml_::Call<F> call_;
    duration delay_;
    const char *site_;
};

/* Like cml_race: returns the index of the first racer to succeed, or else the earliest error. An exception counts as a
 * racer's error. If no racer succeeds, the first exception in list order is rethrown. */
template <class... Racers> [[nodiscard]] int race(Racers &&...racers)
{
    ((racers.call_.thrown = nullptr), ...);
    cml_racer all[] = {{racers.call_.enter, &racers.call_, racers.delay_.count(), CML_CANCELED}...};
    const char *const sites[] = {racers.site_...};
    const int winner = cml_race_raw(sites[0], all, sizeof...(Racers));
    const cml_racer *next = all;
    ((racers.result = next++->result), ...);
    if (winner < 0)
        (racers.call_.rethrow(), ...);
    return winner;
}

} // namespace cml

#endif
