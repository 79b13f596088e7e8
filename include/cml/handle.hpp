/* Handles, results and durations. */
#ifndef CML_HANDLE_HPP
#define CML_HANDLE_HPP

#include <chrono>
#include <optional>
#include <stdexcept>
#include <utility>

#include "../cml.h"

namespace cml
{

/* Thrown by a constructor that cannot create its object, unless the cause is lack of memory. */
class error : public std::runtime_error
{
  public:
    explicit error(int status) : std::runtime_error(cml_strerror(status)), status_(status)
    {
    }

    int status() const noexcept
    {
        return status_;
    }

  private:
    int status_;
};

/* Holds at most one reference to a counted object, as in handle<cml_io *>. Copying adds a reference. */
template <class Pointer> class handle
{
  public:
    handle() noexcept = default;

    /* Takes over the caller's reference. */
    explicit handle(Pointer object) noexcept : object_(object)
    {
    }

    handle(const handle &other) noexcept : object_(cml_retain(other.object_))
    {
    }

    handle(handle &&other) noexcept : object_(other.release())
    {
    }

    handle &operator=(handle other) noexcept
    {
        std::swap(object_, other.object_);
        return *this;
    }

    ~handle()
    {
        if (object_)
            cml_release(object_);
    }

    Pointer get() const noexcept
    {
        return object_;
    }

    explicit operator bool() const noexcept
    {
        return object_ != nullptr;
    }

    /* Empties the handle, and returns the address at which a C call can store a new object. */
    Pointer *out() noexcept
    {
        *this = handle();
        return &object_;
    }

    /* Transfers the reference to the caller. */
    [[nodiscard]] Pointer release() noexcept
    {
        return std::exchange(object_, nullptr);
    }

  private:
    Pointer object_ = nullptr;
};

/* A value, or the status that says why there is no value. */
template <class T> class [[nodiscard]] result : public std::optional<T>
{
  public:
    explicit result(int status) noexcept : status_(status)
    {
    }

    result(std::in_place_t tag, T &&value) : std::optional<T>(tag, std::move(value))
    {
    }

    int status() const noexcept
    {
        return status_;
    }

  private:
    int status_ = CML_OK;
};

/* A parameter that accepts a cml_time, or any std::chrono duration, which is rounded up and saturates. */
class duration
{
  public:
    constexpr duration(cml_time nanoseconds) noexcept : nanoseconds_(nanoseconds)
    {
    }

    template <class Count, class Unit> duration(std::chrono::duration<Count, Unit> length) noexcept
    {
        using Exact = std::chrono::nanoseconds;
        const double rough = std::chrono::duration<double, std::nano>(length).count();
        if (rough >= static_cast<double>(CML_FOREVER / 2))
            nanoseconds_ = CML_FOREVER;
        else if (rough > 0)
            nanoseconds_ = std::chrono::ceil<Exact>(length).count();
    }

    constexpr cml_time count() const noexcept
    {
        return nanoseconds_;
    }

  private:
    cml_time nanoseconds_ = 0;
};

} // namespace cml

#endif
