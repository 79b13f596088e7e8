/* Lambdas as threads: detached, in a group, with a handle, or in a runtime.
 *
 * A thread gets its own copy of the lambda, moved if possible, and destroys that copy before it counts as ended. If the
 * spawn fails, the spawner destroys the copy. */
#ifndef CML_THREAD_HPP
#define CML_THREAD_HPP

#include "choice.hpp"
#include "scoped.hpp"

namespace cml_
{

/* Fails the calling thread. The exception is freed first, since a failure runs no destructor. */
[[noreturn, gnu::noinline]] inline void fail_with(std::exception_ptr &thrown)
{
    char message[512] = "its type is not derived from std::exception";
    try {
        std::rethrow_exception(std::exchange(thrown, nullptr));
    } catch (const std::exception &exception) {
        std::snprintf(message, sizeof message, "%s", exception.what());
    } catch (...) {
    }
    cml_fail("uncaught exception: %s", message);
}

/* The argument that a spawn copies. A function that cannot be copied as bytes is boxed. */
template <class F, bool is_joined> struct Start {
    static constexpr bool is_boxed = !std::is_trivially_copyable_v<F> || alignof(F) > 64;

    std::conditional_t<is_boxed, F *, F> fn;
    FirstException *joiner;

    int call()
    {
        if constexpr (is_boxed)
            return status_of(CML_OK, *Boxed<F>(fn));
        else
            return status_of(CML_OK, fn);
    }

    static int enter(void *arg) noexcept
    {
        Start *start = static_cast<Start *>(arg);
        std::exception_ptr thrown;
        try {
            return start->call();
        } catch (...) {
            thrown = std::current_exception();
        }
        if constexpr (!is_joined)
            fail_with(thrown);
        start->joiner->keep(std::move(thrown));
        return CML_FAILED;
    }
};

/* Starts fn by launch(label, options, entry, arg), which is a C spawn. */
template <bool is_joined, class Given, class Launch>
int start(Given &&fn, FirstException *joiner, cml_spawn_options options, Site site, Launch launch)
{
    using F = std::decay_t<Given>;
    using Copied = Start<F, is_joined>;
    const Label &label = label_of<Copied>("the thread spawned at ", site);
    options.copy = sizeof(Copied);
    if constexpr (Copied::is_boxed) {
        const Copied copied{box_new<F>(std::forward<Given>(fn)), joiner};
        const int status = copied.fn ? launch(label, &options, Copied::enter, &copied) : -ENOMEM;
        if (status != CML_OK && copied.fn)
            box_delete(copied.fn);
        return status;
    } else {
        const Copied copied{std::forward<Given>(fn), joiner};
        return launch(label, &options, Copied::enter, &copied);
    }
}

template <bool is_joined, class F>
int spawn(F &&fn, FirstException *joiner, const cml_spawn_options &options, Site site)
{
    return start<is_joined>(std::forward<F>(fn), joiner, options, site,
                            [](const Label &label, const cml_spawn_options *given, cml_fn *entry, const void *arg) {
                                return cml_spawn_raw(label.place, sizeof *given, given, entry, arg);
                            });
}

/* Waits for a group or thread to end, even if the caller is interrupted. Returns false if the caller would wait for
 * itself, or its ending run is stuck. */
inline bool outlast(cml_event end) noexcept
{
    cml_choice choice = cml_try_choose(end);
    /* In a guard the first wait is the branch's offer, which may lose. */
    for (int waits = 0; waits < 2 && choice.index != 0; waits++)
        cml::shielded([&] { choice = cml_choose(end); });
    return choice.index == 0 && choice.result != -EDEADLK;
}

} // namespace cml_

namespace cml
{

/* Starts a detached thread, as cml_spawn_with does; options.copy is ignored. An exception that leaves fn fails the
 * thread, as cml_fail does. */
template <class F>
[[nodiscard]] int spawn(F &&fn, const cml_spawn_options &options = {}, cml_::Site site = cml_::Site::here())
{
    return cml_::spawn<false>(std::forward<F>(fn), nullptr, options, site);
}

/* A group whose members do not outlive the object. A member's exception is its error, CML_FAILED, and the first
 * exception is rethrown where the group is joined. */
class group
{
  public:
    /* Throws std::bad_alloc, or cml::error outside a run. */
    explicit group(cml_group_mode mode = CML_TOGETHER)
        : own_thrown_(cml_::box_new<cml_::FirstException>()), own_(cml_group_new(mode)), group_(own_.get()),
          thrown_(own_thrown_.get())
    {
        cml_counters counters; /* read only to tell the two causes apart */
        if (group_ == nullptr || thrown_ == nullptr)
            cml_::refuse(cml_read_counters(&counters) == CML_NO_RUN ? CML_NO_RUN : -ENOMEM);
    }

    group(const group &) = delete;
    group &operator=(const group &) = delete;

    /* Cancels the members that are left, and joins them. */
    ~group() noexcept(false) /* NOLINT(bugprone-exception-escape): this is a join too */
    {
        if (!own_)
            return;
        cancel();
        if (!cml_::outlast(cml_on_group(group_)))
            (void)own_thrown_.release(); /* NOLINT(bugprone-unused-return-value): a member may still use it */
        else if (std::uncaught_exceptions() == exceptions_before_)
            thrown_->rethrow();
    }

    template <class F>
    [[nodiscard]] int spawn(F &&fn, cml_spawn_options options = {}, cml_::Site site = cml_::Site::here())
    {
        options.group = group_;
        return cml_::spawn<true>(std::forward<F>(fn), thrown_, options, site);
    }

    /* Like cml_group_wait. */
    [[nodiscard]] int wait()
    {
        const int status = cml_group_wait(group_);
        if (status != -EDEADLK)
            thrown_->rethrow();
        return status;
    }

    void cancel() const noexcept
    {
        cml_group_cancel(group_);
    }

    cml_group *get() const noexcept
    {
        return group_;
    }

  private:
    template <class F> friend int with_group(cml_group_mode mode, F &&fn);

    group(cml_group *borrowed, cml_::FirstException &thrown) noexcept : group_(borrowed), thrown_(&thrown)
    {
    }

    /* The exception is kept on the heap, since after a cml_fail the members outlive this object's stack. */
    cml_::Boxed<cml_::FirstException> own_thrown_;
    handle<cml_group *> own_;
    cml_group *group_;
    cml_::FirstException *thrown_;
    int exceptions_before_ = own_ ? std::uncaught_exceptions() : 0;
};

/* Like cml_with_group, for fn(cml::group &). Rethrows the first exception of fn or a member, once all have ended. */
template <class F> [[nodiscard]] int with_group(cml_group_mode mode, F &&fn)
{
    cml_::FirstException thrown;
    auto found = [&](cml_group *borrowed) noexcept {
        try {
            group members(borrowed, thrown);
            return cml_::status_of(CML_OK, fn, members);
        } catch (...) {
            thrown.keep(std::current_exception());
            return int{CML_FAILED};
        }
    };
    const int status = (cml_with_group)(
        mode, [](cml_group *borrowed, void *arg) { return (*static_cast<decltype(found) *>(arg))(borrowed); }, &found);
    thrown.rethrow();
    return status;
}

/* The sole owner of a thread, which does not outlive the object. */
class thread
{
  public:
    thread() noexcept = default;

    /* Throws std::bad_alloc, or cml::error with the status of cml_thread_start. */
    template <class F, class = std::enable_if_t<std::is_invocable_v<std::decay_t<F> &>>>
    explicit thread(F &&fn, const cml_spawn_options &options = {}, cml_::Site site = cml_::Site::here())
        : thrown_(cml_::box_new<cml_::FirstException>())
    {
        const auto launch = [this](const cml_::Label &label, const cml_spawn_options *given, cml_fn *entry,
                                   const void *arg) {
            return cml_thread_start_raw(label.text, label.place, sizeof *given, thread_.out(), given, entry, arg);
        };
        const int status =
            thrown_ ? cml_::start<true>(std::forward<F>(fn), thrown_.get(), options, site, launch) : -ENOMEM;
        if (status != CML_OK)
            cml_::refuse(status);
    }

    thread(thread &&other) noexcept
    {
        swap(other);
    }

    thread &operator=(thread &&other) noexcept
    {
        thread(std::move(other)).swap(*this);
        return *this;
    }

    /* Cancels the thread and joins it. An exception that no join has rethrown is discarded. */
    ~thread()
    {
        if (!thread_ || has_ended_.load(std::memory_order_relaxed))
            return;
        cancel();
        if (!cml_::outlast(cml_on_join(get(), nullptr)))
            (void)thrown_.release(); /* NOLINT(bugprone-unused-return-value): the thread may still use it */
    }

    /* Like cml_join: returns fn's result, or the reason that the join was interrupted. The first join rethrows fn's
     * exception; later joins return CML_FAILED as the result. */
    result<int> join()
    {
        int returned = 0;
        const int status = cml_join(get(), &returned);
        if (status != CML_OK)
            return result<int>(status);
        has_ended_.store(true, std::memory_order_relaxed);
        thrown_->rethrow();
        return {std::in_place, int{returned}};
    }

    void cancel() const noexcept
    {
        cml_cancel(get());
    }

    cml_thread *get() const noexcept
    {
        return thread_.get();
    }

  private:
    void swap(thread &other) noexcept
    {
        std::swap(thrown_, other.thrown_);
        std::swap(thread_, other.thread_);
        const bool has_ended = has_ended_.load(std::memory_order_relaxed);
        has_ended_.store(other.has_ended_.load(std::memory_order_relaxed), std::memory_order_relaxed);
        other.has_ended_.store(has_ended, std::memory_order_relaxed);
    }

    cml_::Boxed<cml_::FirstException> thrown_;
    handle<cml_thread *> thread_;
    std::atomic<bool> has_ended_{false}; /* several threads may join at once */
};

/* A run in the background. The destructor stops the run. */
class runtime
{
  public:
    /* Throws std::bad_alloc, or cml::error with the status of cml_runtime_start. */
    explicit runtime(const cml_options &options = {})
    {
        const int status = cml_runtime_start(&runtime_, &options);
        if (status != CML_OK)
            cml_::refuse(status);
    }

    runtime(const runtime &) = delete;
    runtime &operator=(const runtime &) = delete;

    ~runtime()
    {
        stop();
    }

    /* Like cml::spawn, from any OS thread. */
    template <class F>
    [[nodiscard]] int spawn(F &&fn, cml_spawn_options options = {}, cml_::Site site = cml_::Site::here()) const
    {
        options.runtime = runtime_;
        return cml::spawn(std::forward<F>(fn), options, site);
    }

    int stop() const noexcept
    {
        return cml_runtime_stop(runtime_);
    }

    cml_runtime *get() const noexcept
    {
        return runtime_;
    }

  private:
    cml_runtime *runtime_ = nullptr;
};

} // namespace cml

#endif
