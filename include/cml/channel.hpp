/* Channels of movable types. */
#ifndef CML_CHANNEL_HPP
#define CML_CHANNEL_HPP

#include "choice.hpp"

namespace cml_
{

/* The library copies bytes, so a value travels as a `Wire`, which owns the value until it is unpacked or dropped. In
 * general the wire is a pointer to a box. */
template <class T, bool = std::is_trivially_copyable_v<T>> struct Packing {
    static_assert(std::is_nothrow_move_constructible_v<T>,
                  "a move that throws could lose a value: send a std::unique_ptr to this type");
    using Wire = T *;

    /* Without memory, returns false and leaves the value unchanged. */
    static bool pack(T &value, Wire &wire) noexcept
    {
        wire = box_new<T>(std::move(value));
        return wire != nullptr;
    }

    static void put_back(Wire &wire, T &value) noexcept
    {
        const Boxed<T> box(wire);
        if constexpr (std::is_nothrow_move_assignable_v<T>) {
            value = std::move(*box);
        } else {
            value.~T();
            ::new (static_cast<void *>(std::addressof(value))) T(std::move(*box));
        }
    }

    static cml::result<T> unpack(Wire &wire) noexcept
    {
        return {std::in_place, std::move(*Boxed<T>(wire))};
    }

    static constexpr void (*drop)(void *) = [](void *wire) { box_delete(*static_cast<Wire *>(wire)); };
};

template <class T> struct Packing<T, true> {
    struct Wire {
        alignas(T) unsigned char bytes[sizeof(T)];
    };

    static bool pack(const T &value, Wire &wire) noexcept
    {
        __builtin_memcpy(wire.bytes, std::addressof(value), sizeof(T));
        return true;
    }

    static void put_back(Wire & /*wire*/, T & /*value*/) noexcept
    {
    }

    static cml::result<T> unpack(Wire &wire) noexcept
    {
        return {std::in_place, std::move(*std::launder(reinterpret_cast<T *>(wire.bytes)))};
    }

    static constexpr void (*drop)(void *) = nullptr;
};

template <class Pointee> struct Packing<std::unique_ptr<Pointee>, false> {
    using T = std::unique_ptr<Pointee>;
    using Wire = typename T::pointer;

    static bool pack(T &value, Wire &wire) noexcept
    {
        wire = value.release();
        return true;
    }

    static void put_back(Wire &wire, T &value) noexcept
    {
        value.reset(wire);
    }

    static cml::result<T> unpack(Wire &wire) noexcept
    {
        return {std::in_place, T(wire)};
    }

    static constexpr void (*drop)(void *) = [](void *wire) { T().reset(*static_cast<Wire *>(wire)); };
};

template <class T> using Wire = typename Packing<T>::Wire;

/* A value on its way into a channel. Unless the send commits, the value returns to its origin. */
template <class T> struct Parcel {
    T *origin;
    Wire<T> wire;
    bool is_packed = false;

    explicit Parcel(T &value) noexcept : origin(std::addressof(value))
    {
    }

    bool pack() noexcept
    {
        return is_packed = Packing<T>::pack(*origin, wire);
    }

    void settle(bool was_sent) noexcept
    {
        if (std::exchange(is_packed, false) && !was_sent)
            Packing<T>::put_back(wire, *origin);
    }
};

/* Whether a handler is to get a result<T> rather than a T. A parameter of a type such as std::any accepts both, and
 * gets the T. The braces keep a generic handler from being tried with a T. */
template <class T, class Handler, class = void>
inline constexpr bool takes_result = std::is_invocable_v<Handler &, cml::result<T>>;
template <class T, class Handler>
inline constexpr bool takes_result<T, Handler,
                                   decltype(void(std::enable_if_t<std::is_convertible_v<cml::result<T>, T>, int>()),
                                            void(std::declval<Handler &>()({std::declval<T>()})))> = false;

template <class T, class Handler> struct Receiving : Case {
    void *channel;
    Handler handler;
    Wire<T> wire;

    Receiving(void *from, Handler given) : channel(from), handler(std::move(given))
    {
    }

    cml_event event() noexcept
    {
        return cml_take_event_(channel, &wire);
    }

    int handle(ssize_t status)
    {
        auto received = status == CML_OK ? Packing<T>::unpack(wire) : cml::result<T>(static_cast<int>(status));
        if constexpr (takes_result<T, Handler>)
            return status_of(static_cast<int>(status), handler, std::move(received));
        else
            return received ? status_of(CML_OK, handler, std::move(*received)) : received.status();
    }
};

/* `Held` is T && for a value that stays the caller's unless it is sent, and T for a copy. */
template <class T, class Held, class Handler> struct Sending : Case {
    static constexpr bool is_reusable = false;

    void *channel;
    Held value;
    Handler handler;
    Parcel<T> own{value};
    Parcel<T> *parcel = nullptr; /* `own`, or that of an earlier case that offers the same value */

    Sending(void *to, Held given, Handler then)
        : channel(to), value(std::forward<Held>(given)), handler(std::move(then))
    {
    }

    template <class... Cases> bool prepare(Cases &...cases) noexcept
    {
        own.origin = std::addressof(value);
        parcel = &own;
        (share(cases), ...);
        return parcel != &own || own.pack();
    }

    void share(Case & /*other*/) noexcept
    {
    }

    template <class OtherHandler> void share(Sending<T, T &&, OtherHandler> &other) noexcept
    {
        if (other.own.is_packed && other.own.origin == own.origin)
            parcel = &other.own;
    }

    cml_event event() noexcept
    {
        return cml_event_(CML_GIVE_, channel, &parcel->wire, 0);
    }

    void commit(ssize_t status) noexcept
    {
        parcel->settle(status == CML_OK);
    }

    void settle() noexcept
    {
        own.settle(false);
    }

    int handle(ssize_t status)
    {
        return handle_status(handler, status);
    }
};

} // namespace cml_

namespace cml
{

/* A handle to a channel of T. Copies refer to the same channel; a moved-from handle is empty. */
template <class T> class channel
{
  public:
    /* Capacity 0 is a rendezvous. Throws std::bad_alloc. */
    explicit channel(std::size_t capacity = 0, cml_::Site site = cml_::Site::here())
        : channel_(static_cast<Pointer>(cml_chan_new_raw(sizeof(cml_::Wire<T>), capacity, cml_::Packing<T>::drop,
                                                         cml_::label_of<channel>("the channel made at ", site).text)))
    {
        if (!channel_)
            cml_::refuse(-ENOMEM);
    }

    /* Only CML_OK transfers the value: after any other status the caller still has it. */
    [[nodiscard]] int send(T &&value) const
    {
        return give(cml_send_raw, value);
    }

    [[nodiscard]] int send(const T &value) const
    {
        return send(T(value));
    }

    int try_send(T &&value) const
    {
        return give(cml_try_send_raw, value);
    }

    int try_send(const T &value) const
    {
        return try_send(T(value));
    }

    result<T> recv() const
    {
        return take(cml_recv_raw);
    }

    result<T> try_recv() const
    {
        return take(cml_try_recv_raw);
    }

    /* A case for a choice. The value must last until the choice returns, and stays the caller's unless sent. */
    template <class Handler = cml_::NoHandler> [[nodiscard]] auto on_send(T &&value, Handler handler = {}) const
    {
        return cml_::Sending<T, T &&, Handler>(get(), std::move(value), std::move(handler));
    }

    template <class Handler = cml_::NoHandler> [[nodiscard]] auto on_send(const T &value, Handler handler = {}) const
    {
        return cml_::Sending<T, T, Handler>(get(), value, std::move(handler));
    }

    /* A case for a choice. The handler takes a result<T>, or takes a T and is then called only with a value. */
    template <class Handler> [[nodiscard]] auto on_recv(Handler handler) const
    {
        return cml_::Receiving<T, Handler>(get(), std::move(handler));
    }

    int close() const noexcept
    {
        return cml_close(get());
    }

    std::size_t length() const noexcept
    {
        return cml_chan_length(get());
    }

    /* Returns the borrowed C handle, which is a cml_chan(T) if T is trivially copyable. */
    auto get() const noexcept
    {
        return channel_.get();
    }

  private:
    using Pointer = cml_::Handle<1>::Of<std::conditional_t<std::is_trivially_copyable_v<T>, T, cml_::Wire<T>>>;

    int give(int (*call)(void *, const void *), T &value) const
    {
        if constexpr (std::is_trivially_copyable_v<T>) {
            return call(get(), std::addressof(value));
        } else {
            cml_::Parcel<T> parcel(value);
            const int status = parcel.pack() ? call(get(), &parcel.wire) : -ENOMEM;
            parcel.settle(status == CML_OK);
            return status;
        }
    }

    result<T> take(int (*call)(void *, void *)) const
    {
        cml_::Wire<T> wire;
        const int status = call(get(), &wire);
        return status == CML_OK ? cml_::Packing<T>::unpack(wire) : result<T>(status);
    }

    handle<Pointer> channel_;
};

} // namespace cml

#endif
