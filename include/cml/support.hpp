/* The implementation of the C++ calls. Nothing here is for direct use. */
#ifndef CML_SUPPORT_HPP
#define CML_SUPPORT_HPP

#include <atomic>
#include <cstdio>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <new>

#include "handle.hpp"

namespace cml_
{

/* A source position. As a default argument, here() is the caller's position. */
struct Site {
    const char *file;
    int line;

    static constexpr Site here(const char *in = __builtin_FILE(), int at = __builtin_LINE()) noexcept
    {
        return {in, at};
    }
};

/* The library does not copy a site's text, so each text is created once and never freed. */
struct Label {
    const Label *next;
    Site site;
    const char *text; /* the prefix, and then `place` */
    const char *place;
};

[[gnu::noinline]] inline const Label &add_label(std::atomic<const Label *> &labels, const char *prefix, Site site)
{
    static constexpr Label unknown = {nullptr, {}, "an object", nullptr};
    const auto size = static_cast<std::size_t>(std::snprintf(nullptr, 0, "%s%s:%d", prefix, site.file, site.line)) + 1;
    void *block = ::operator new(sizeof(Label) + size, std::nothrow);
    if (block == nullptr)
        return unknown;
    char *text = static_cast<char *>(block) + sizeof(Label);
    std::snprintf(text, size, "%s%s:%d", prefix, site.file, site.line);
    auto *label = new (block) Label{labels.load(), site, text, text + __builtin_strlen(prefix)};
    while (!labels.compare_exchange_weak(label->next, label)) {
    }
    return *label;
}

/* Returns a site's label. Each Key has one prefix and its own list, which is short since a lambda's type belongs to one
 * site. */
template <class Key> const Label &label_of(const char *prefix, Site site)
{
    static std::atomic<const Label *> labels;
    for (const Label *label = labels.load(std::memory_order_acquire); label; label = label->next)
        if (label->site.line == site.line && label->site.file == site.file)
            return *label;
    return add_label(labels, prefix, site);
}

[[noreturn, gnu::noinline]] inline void refuse(int status)
{
    if (status == -ENOMEM)
        throw std::bad_alloc();
    throw cml::error(status);
}

/* Returns the function's result, or `usual` if the function returns nothing. */
template <class F, class... Arguments> int status_of(int usual, F &fn, Arguments &&...arguments)
{
    using Result = std::invoke_result_t<F &, Arguments...>;
    if constexpr (std::is_void_v<Result>) {
        std::invoke(fn, std::forward<Arguments>(arguments)...);
        return usual;
    } else {
        static_assert(std::is_integral_v<Result> || std::is_enum_v<Result>, "the function must return an int, or void");
        return static_cast<int>(std::invoke(fn, std::forward<Arguments>(arguments)...));
    }
}

/* A function that the library calls while its caller waits. An exception counts as CML_FAILED, and is kept. */
template <class F> struct Call {
    F fn;
    std::exception_ptr thrown = nullptr;

    static int enter(void *arg) noexcept
    {
        Call *call = static_cast<Call *>(arg);
        try {
            return status_of(CML_OK, call->fn);
        } catch (...) {
            call->thrown = std::current_exception();
            return CML_FAILED;
        }
    }

    void rethrow()
    {
        if (thrown)
            std::rethrow_exception(std::exchange(thrown, nullptr));
    }
};

/* Keeps the first exception of any number of threads, for whoever joins them. */
class FirstException
{
  public:
    void keep(std::exception_ptr thrown) noexcept
    {
        const std::lock_guard<std::mutex> hold(mutex_);
        if (!thrown_)
            std::swap(thrown_, thrown);
        is_kept_ = true;
    }

    void rethrow()
    {
        if (!is_kept_)
            return;
        std::unique_lock<std::mutex> hold(mutex_);
        const std::exception_ptr thrown = std::exchange(thrown_, nullptr);
        is_kept_ = false;
        hold.unlock();
        if (thrown)
            std::rethrow_exception(thrown);
    }

  private:
    std::mutex mutex_; /* protects thrown_ */
    std::atomic<bool> is_kept_{false};
    std::exception_ptr thrown_;
};

template <class T> constexpr bool fits_a_box = alignof(T) <= alignof(std::max_align_t);

/* Creates a T on the heap. Without memory, returns nullptr and leaves the arguments unchanged. */
template <class T, class... Given> T *box_new(Given &&...given)
{
    if constexpr (fits_a_box<T>) {
        const auto undo = [](void *room) { cml_box_free_raw(room, sizeof(T)); };
        std::unique_ptr<void, decltype(undo)> room(cml_box_new_raw(sizeof(T)), undo);
        if (!room)
            return nullptr;
        ::new (room.get()) T(std::forward<Given>(given)...);
        return static_cast<T *>(room.release());
    } else {
        return new (std::nothrow) T(std::forward<Given>(given)...);
    }
}

template <class T> void box_delete(T *box) noexcept
{
    if constexpr (fits_a_box<T>) {
        box->~T();
        cml_box_free_raw(box, sizeof(T));
    } else {
        delete box;
    }
}

struct BoxDeleter {
    template <class T> void operator()(T *box) const noexcept
    {
        box_delete(box);
    }
};

template <class T> using Boxed = std::unique_ptr<T, BoxDeleter>;

} // namespace cml_

#endif
