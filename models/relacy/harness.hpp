/* What the Relacy models share: the library's names for the memory orders, and its fences.
 *
 * The heavy fence is Relacy's systemwide_fence, after which every thread has seen all that any thread did before. The
 * light fence is then nothing. That is membarrier made instantaneous, and it takes on trust that fence_compiler stops
 * the compiler. Each run draws whether fences are asymmetric; where they are not, both are sequentially consistent.
 *
 * Relacy lets a load see one of the last three stores. It never lets a load see a later store, and a failed
 * compare-and-exchange always sees the latest, so it is somewhat stronger than C11. */
#pragma once

#include <relacy/relacy.hpp>

#include <cstring>

#define load_relaxed(object) (object).load(rl::mo_relaxed, RL_INFO)
#define load_acquire(object) (object).load(rl::mo_acquire, RL_INFO)
#define load_seq_cst(object) (object).load(rl::mo_seq_cst, RL_INFO)
#define store_relaxed(object, value) (object).store((value), rl::mo_relaxed, RL_INFO)
#define store_release(object, value) (object).store((value), rl::mo_release, RL_INFO)
#define store_seq_cst(object, value) (object).store((value), rl::mo_seq_cst, RL_INFO)
#define add_seq_cst(object, amount) (object).fetch_add((amount), rl::mo_seq_cst, RL_INFO)
#define swap_if(object, expected, value) (object).compare_exchange_strong((expected), (value), rl::mo_seq_cst, RL_INFO)

inline const char *scenario_name;
inline const char *fault_name;
inline bool fences_are_asymmetric;

inline bool in_scenario(const char *name)
{
    return std::strcmp(name, scenario_name) == 0;
}

inline bool planted(const char *fault)
{
    return std::strcmp(fault, fault_name) == 0;
}

inline bool toss()
{
    return rl::rand(2) == 0;
}

inline void spin()
{
    rl::yield(1, RL_INFO);
}

inline void fence_full()
{
    rl::atomic_thread_fence(rl::mo_seq_cst, RL_INFO);
}

inline void fence_light()
{
    if (!fences_are_asymmetric && !planted("NO_FALLBACK_FENCE"))
        fence_full();
}

/* With the named fault planted, it fences the caller alone. */
inline void fence_heavy(const char *fault)
{
    fence_full();
    if (fences_are_asymmetric && !planted(fault))
        rl::systemwide_fence(RL_INFO);
}

/* The code's seq_cst store and seq_cst load of `dormant`, which pair with the fence in locker_wake. C11 orders them
 * against that fence, but Relacy orders fences only against fences. So the model puts one between them. */
template <typename Flag> bool load_dormant(Flag &dormant)
{
    fence_full();
    return load_seq_cst(dormant);
}

enum { THREADS = 3, NOBODY = -1 };

/* An atomic variable that starts out with a value. Relacy's own start out uninitialised. */
template <typename T> struct Shared : rl::atomic<T> {
    explicit Shared(T value = T())
    {
        store_relaxed(*this, value);
    }
};

/* Made afresh for each run. Plain members are for the properties: Relacy runs one thread at a time. */
struct Model {
    virtual void thread(int self) = 0;
    virtual void check()
    {
    }
    virtual ~Model() = default;
};
