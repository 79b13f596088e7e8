/* The C++ half of macros.h. Nothing here is for direct use. */
#ifndef CML_CXX_MACROS_H
#define CML_CXX_MACROS_H

extern "C++" {
#include <cstddef>
#include <initializer_list>
#include <type_traits>

namespace cml_
{

template <class T> struct Bytes {
    static_assert(std::is_trivially_copyable<T>::value, "libcml copies values as bytes: send a pointer to this type");
    using Type = T;
    static constexpr bool are_enough = true;
};

/* Spelled without a comma, so that it can be a macro's argument, and so that a template can deduce T. */
template <std::size_t kind> struct Handle {
    template <class T> using Of = T (*(*)[])[Bytes<T>::are_enough ? kind : 0];
};

template <class T, std::size_t kind> T *pointer_to_value(T (*(*handle)[])[kind]);
template <class H> using Value = std::remove_pointer_t<decltype(pointer_to_value(H()))>;

template <std::size_t kind, class T> void *of_kind(T (*(*handle)[])[kind])
{
    return handle;
}

template <class T, std::size_t kind> void *object(T (*(*handle)[])[kind])
{
    return handle;
}

#define CML_OBJECT_OVERLOAD_(name)          \
    inline void *object(struct name *thing) \
    {                                       \
        return thing;                       \
    }
CML_EACH_OBJECT_(CML_OBJECT_OVERLOAD_)

template <class T, class = decltype(T::cml_counted_)> void *own_object(T *thing)
{
    static_assert(std::is_standard_layout<T>::value, CML_NOT_FIRST_);
    static_assert(offsetof(T, cml_counted_) == 0, CML_NOT_FIRST_);
    return const_cast<std::remove_const_t<T> *>(thing);
}

template <class T, class = decltype(T::cml_counted_)> void *object(T *thing)
{
    return own_object(thing);
}

template <class T> std::size_t object_size()
{
    static_assert(std::is_trivially_destructible<T>::value, "an object is zeroed, not constructed: hold a pointer");
    static_assert(alignof(T) <= 64, "an object's alignment is at most 64");
    (void)own_object(static_cast<T *>(nullptr));
    return sizeof(T);
}

/* Each returns the call's result with the type of the object. */
template <class Object> Object like(void *(*call)(void *), Object thing)
{
    return static_cast<Object>(call(object(thing)));
}

template <class Object> Object like_object(void *(*call)(void *, const char *), Object thing, const char *text)
{
    return static_cast<Object>(call(object(thing), text));
}

template <class Channel> Channel like_channel(void *(*call)(void *, const char *), Channel channel, const char *text)
{
    return static_cast<Channel>(call(of_kind<1>(channel), text));
}

/* Stands in for a compound literal. As a temporary, it lasts until the call that it is an argument of has returned. */
template <class T> struct Box {
    T value;

    const T *address() const
    {
        return __builtin_addressof(value);
    }
};

template <class T> Box<T> box(T value)
{
    return {static_cast<T &&>(value)};
}

/* A pointer to a derived class is refused, since an array of those has another stride. */
template <class T, class U> std::enable_if_t<std::is_same<const T, const U>::value, const T *> source(U *pointer)
{
    return pointer;
}

template <class T, class U> std::enable_if_t<std::is_same<T, U>::value, T *> target(U *pointer)
{
    return pointer;
}

template <class T> T *target(std::nullptr_t)
{
    return nullptr;
}

template <class Given> constexpr std::size_t copy_size()
{
    using Copied = std::remove_pointer_t<std::decay_t<Given>>;
    static_assert(!std::is_void<Copied>::value && !std::is_same<const Copied, const char>::value, CML_NO_SIZE_);
    static_assert(std::extent<std::remove_reference_t<Given>>::value <= 1, CML_FIRST_ONLY_);
    static_assert(std::is_pointer<std::decay_t<Given>>::value, "a spawn copies what a pointer points to");
    return sizeof(typename Bytes<Copied>::Type);
}

template <class Options> Box<Options> copying(std::size_t size)
{
    Box<Options> options = {};
    options.value.copy = size;
    return options;
}

template <class Choice, class Event>
CML_CHECKED_ Choice among(Choice (*choose)(const Event *, std::size_t),
                          std::initializer_list<typename Bytes<Event>::Type> events)
{
    return choose(events.begin(), events.size());
}

template <std::size_t size> std::enable_if_t<size == sizeof(std::size_t), std::size_t> counter_at(std::size_t offset)
{
    return offset;
}

} // namespace cml_
}

#define CML_HANDLE_(T, kind) cml_::Handle<kind>::Of<T>
#define CML_TYPE_(h) cml_::Value<std::decay_t<decltype(h)>>
#define CML_KIND_(h, kind) cml_::of_kind<kind>(h)
#define CML_VALUE_(h, ...) cml_::box<CML_TYPE_(h)>(__VA_ARGS__).address()
#define CML_IN_(h, ...) cml_::source<CML_TYPE_(h)>(__VA_ARGS__)
#define CML_OUT_(h, out) cml_::target<CML_TYPE_(h)>(out)
#define CML_OBJECT_(o) cml_::object(o)
#define CML_OWN_OBJECT_(o) cml_::own_object(o)
#define CML_OBJECT_SIZE_(T) cml_::object_size<T>()
#define CML_LIKE_(call, o) cml_::like(call, o)
#define CML_LIKE_OBJECT_(call, o, text) cml_::like_object(call, o, text)
#define CML_LIKE_CHANNEL_(call, h, text) cml_::like_channel(call, h, text)
#define CML_COPY_SIZE_(...) cml_::copy_size<decltype(__VA_ARGS__)>()
#define CML_COPYING_(size) cml_::copying<cml_spawn_options>(size).address()
#define CML_COUNTER_(T, member) \
    cml_::counter_at<sizeof(std::declval<T>()->member)>(offsetof(std::remove_pointer_t<T>, member))
#define CML_NO_JUMP_PAST_(name)
#define CML_MUTEX_(mutex) cml_::target<struct cml_mutex>(mutex)
#define CML_AMONG_(choose, ...) cml_::among(choose, {__VA_ARGS__})

#endif
