/* What the models share. Small sets are bit masks. */

#define NONE 255
#define BIT(i) (1 << (i))
#define HAS(set, i) (((set) >> (i)) & 1)

/* Spin reports only the text of a failed assertion. So each kind of error is named by a variable that stays 0. */
#define errors hidden byte
#define check(error, condition) assert(error || (condition))

#define when(condition, action) if :: condition -> action :: else fi

/* A lock that works. lock.pml is about the real one. */
inline lock(taken) { atomic { !taken -> taken = true } }
inline unlock(taken) { taken = false }

/* Any member of a set that is not empty. */
inline pick(member, set)
{
    if
    :: HAS(set, 0) -> member = 0
    :: HAS(set, 1) -> member = 1
    :: HAS(set, 2) -> member = 2
    :: HAS(set, 3) -> member = 3
    :: HAS(set, 4) -> member = 4
    :: HAS(set, 5) -> member = 5
    fi
}
