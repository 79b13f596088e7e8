/* cml.hpp. Every Token that is made must be destroyed exactly once. */
#include <any>
#include <cml.hpp>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

using namespace std::chrono_literals;

namespace
{

std::atomic<int> live_tokens;

/* Like a short std::string, it points into itself, so it cannot be moved as bytes. */
class Token
{
  public:
    explicit Token(int number) noexcept : number_(number)
    {
        live_tokens++;
    }

    Token(Token &&other) noexcept : Token(std::exchange(other.number_, -1))
    {
    }

    Token &operator=(Token &&other) noexcept
    {
        number_ = std::exchange(other.number_, -1);
        return *this;
    }

    ~Token()
    {
        EXPECT(self_ == this);
        live_tokens--;
    }

    int number() const
    {
        return number_;
    }

  private:
    const Token *self_ = this;
    int number_;
};

using Owned = std::unique_ptr<Token>;

struct alignas(128) Wide {
    Token token;
    const int fixed = 0; /* so the type cannot be assigned */
};

template <class T> T make(int number)
{
    if constexpr (std::is_same_v<T, Owned>)
        return std::make_unique<Token>(number);
    else if constexpr (std::is_same_v<T, std::string>)
        return std::string(static_cast<size_t>(number), 'x');
    else
        return T{Token(number)};
}

int number_of(const Token &token)
{
    return token.number();
}

int number_of(const Wide &wide)
{
    return wide.token.number();
}

int number_of(const Owned &owned)
{
    return owned ? owned->number() : -1;
}

int number_of(const std::string &text)
{
    return static_cast<int>(text.size());
}

template <class F> bool throws(const char *words, F fn)
{
    try {
        (void)fn();
    } catch (const std::exception &exception) {
        return std::strcmp(exception.what(), words) == 0;
    }
    return false;
}

int wait_for_ever()
{
    return cml::sleep(std::chrono::hours::max());
}

int throw_up()
{
    throw std::runtime_error("up");
}

/* NOLINTBEGIN(bugprone-use-after-move): a send that fails must leave its value */
template <class T> void a_value_stays_unless_it_is_sent()
{
    const cml::channel<T> one;
    const cml::channel<T> other(1);
    T value = make<T>(7);
    EXPECT(one.try_send(std::move(value)) == CML_AGAIN && number_of(value) == 7);
    EXPECT(cml::within(1ms, [&] { return one.send(std::move(value)); }) == CML_TIMEOUT && number_of(value) == 7);
    EXPECT(cml::choose(one.on_send(std::move(value)), cml::after(0, [&] { return number_of(value); })) == 7);
    {
        const cml::thread sender([&] { EXPECT(one.send(std::move(value)) == CML_CANCELED); });
    }
    EXPECT(number_of(value) == 7);

    EXPECT(cml::choose(one.on_send(std::move(value)), other.on_send(std::move(value), [] { return 2; })) == 2);
    EXPECT(number_of(*other.recv()) == 7 && number_of(value) != 7);

    T refused = make<T>(40);
    EXPECT(other.send(make<T>(8)) == CML_OK && other.close() == CML_OK);
    EXPECT(other.send(std::move(refused)) == CML_CLOSED && number_of(refused) == 40);
    EXPECT(cml::choose(other.on_send(std::move(refused), [] { return 1; })) == CML_CLOSED && number_of(refused) == 40);
    EXPECT(cml::choose(other.on_recv([](T got) { return number_of(got); })) == 8);
    EXPECT(cml::choose(other.on_recv([](T /*got*/) { return 1; })) == CML_CLOSED);
    EXPECT(cml::choose(other.on_recv([](cml::result<T> got) { return got ? 1 : -got.status(); })) == -CML_CLOSED);
    EXPECT(other.recv().status() == CML_CLOSED && one.try_recv().status() == CML_AGAIN);

    const cml::channel<T> abandoned(CML_UNBOUNDED);
    for (int i = 0; i < 100; i++)
        EXPECT(abandoned.send(make<T>(i)) == CML_OK);
    EXPECT(abandoned.length() == 100 && cml_recv(abandoned.get(), nullptr) == CML_OK);
}

template <class T> void each_value_arrives_once(size_t capacity)
{
    enum { SENDERS = 3, EACH = 100 };
    const cml::channel<T> left(capacity);
    const cml::channel<T> right(capacity);
    cml::group senders;
    for (int i = 0; i < SENDERS; i++)
        EXPECT(senders.spawn([left, right, i] {
            for (int number = i * EACH; number < (i + 1) * EACH; number++) {
                T value = make<T>(number);
                while (cml::choose(left.on_send(std::move(value)), right.on_send(std::move(value)),
                                   cml::after(0, [] { return CML_AGAIN; })) != CML_OK)
                    EXPECT(number_of(value) == number && cml_yield() == CML_OK);
            }
        }) == CML_OK);
    std::vector<int> seen(SENDERS * EACH);
    const auto note = [&](T value) { EXPECT(seen.at(static_cast<size_t>(number_of(value)))++ == 0); };
    for (int i = 0; i < SENDERS * EACH; i++)
        EXPECT(cml::choose(left.on_recv(note), cml::branch([&] {
                               auto value = right.recv();
                               if (value)
                                   note(std::move(*value));
                               return value.status();
                           })) == CML_OK);
    EXPECT(senders.wait() == CML_OK && left.length() + right.length() == 0);
}
/* NOLINTEND(bugprone-use-after-move) */

template <class... T> void values_are_conserved()
{
    (a_value_stays_unless_it_is_sent<T>(), ...);
    for (const size_t capacity : {size_t{0}, size_t{2}, CML_UNBOUNDED})
        (each_value_arrives_once<T>(capacity), ...);
}

void lvalues_are_copied()
{
    const cml::channel<std::string> words(2);
    const std::string word = "word";
    EXPECT(words.send(word) == CML_OK && cml::try_choose(words.on_send(word)) == CML_OK);
    EXPECT(cml::try_choose(words.on_send(word)) == CML_AGAIN && *words.recv() == word && *words.recv() == word);

    const cml::channel<int> numbers(2);
    EXPECT(cml_send(numbers.get(), 3) == CML_OK && numbers.try_send(4) == CML_OK);
    EXPECT(cml::choose_first(numbers.on_recv([](int number) { return number; }), cml::after(0)) == 3);
    EXPECT(*numbers.recv() == 4);
}

void handles_count_references()
{
    static int drops;
    const int before = drops;
    {
        cml::handle first{cml_ivar_new_drop(int, [](void * /*value*/) { drops++; })};
        cml_ivar_put(first.get(), 1);
        auto second = first;
        first = {};
        EXPECT(!first && second && drops == before);
        cml::handle<cml_thread *> thread;
        EXPECT(cml_thread_start(
                   thread.out(), nullptr, [](void * /*arg*/) { return 5; }, nullptr) == CML_OK);
        int result = 0;
        EXPECT(cml::choose(cml::on(cml_on_join(thread.get(), &result), [&] { return result; })) == 5);
    }
    EXPECT(drops == before + 1);
}

void groups_rethrow()
{
    bool was_canceled = false;
    EXPECT(throws("up", [&] {
        return cml::with_group(CML_TOGETHER, [&](cml::group &group) {
            EXPECT(group.spawn([&, token = Token(1)] { was_canceled = wait_for_ever() == CML_CANCELED; }) == CML_OK);
            EXPECT(group.spawn(throw_up) == CML_OK && group.spawn(throw_up) == CML_OK);
            return wait_for_ever();
        });
    }));
    EXPECT(was_canceled);
    EXPECT(throws("up", [] {
        return cml::with_group(CML_INDEPENDENT, [](cml::group &group) {
            EXPECT(group.spawn(wait_for_ever) == CML_OK);
            throw_up();
        });
    }));

    cml::group group(CML_INDEPENDENT);
    EXPECT(group.spawn(throw_up) == CML_OK && throws("up", [&] { return group.wait(); }));
    EXPECT(group.spawn([wide = make<Wide>(1)] { return -EIO; }) == CML_OK && group.wait() == -EIO);
    EXPECT(throws("up", [] {
        cml::group unwaited;
        return unwaited.spawn([] { return wait_for_ever() == CML_CANCELED ? throw_up() : 0; });
    }));
    EXPECT(throws("first", []() -> int {
        cml::group unwound;
        EXPECT(unwound.spawn(throw_up) == CML_OK);
        throw std::runtime_error("first");
    }));
}

void threads_are_joined()
{
    std::vector<cml::thread> threads;
    threads.reserve(2); /* too few, so that running threads are moved */
    for (int i = 0; i < 5; i++)
        threads.emplace_back([owned = make<Owned>(i)] { return -number_of(owned); });
    for (int i = 0; i < 5; i++)
        EXPECT(*threads[static_cast<size_t>(i)].join() == -i);
    cml::thread thread(throw_up);
    EXPECT(throws("up", [&] { return thread.join(); }) && *thread.join() == CML_FAILED);
    thread = cml::thread(wait_for_ever);
    EXPECT(cml::within(1ms, [&] { return thread.join().status(); }) == CML_TIMEOUT);
    thread.cancel();
    EXPECT(*thread.join() == CML_CANCELED && cml::thread().join().status() == -EINVAL);

    /* The destructor's join is this branch's offer, and loses. */
    bool has_ended = false;
    const auto own_a_thread = [&] {
        const cml::thread slow([&] { has_ended = cml::shielded([] { return cml::sleep(5ms); }) == CML_OK; });
    };
    EXPECT(cml::choose(cml::branch(own_a_thread), cml::after(0)) == CML_OK && has_ended);
}

void a_reused_case_forgets_its_exception()
{
    int calls = 0;
    auto first_call_throws = cml::branch([&] { return calls++ == 0 ? wait_for_ever() + throw_up() : 7; });
    EXPECT(throws("up", [&] { return cml::choose(first_call_throws, cml::on(cml_always(), throw_up)); }));
    EXPECT(cml::choose(first_call_throws) == 7);
}

void a_handler_that_accepts_anything_gets_the_value()
{
    const cml::channel<std::any> channel(3);
    for (int i = 0; i < 3; i++)
        EXPECT(channel.send(i) == CML_OK);
    EXPECT(cml::choose(channel.on_recv([](const std::any &value) { return std::any_cast<int>(value); })) == 0);
    EXPECT(cml::choose(channel.on_recv([](auto got) { return got.status() + std::any_cast<int>(*got); })) == 1);
    EXPECT(cml::choose(channel.on_recv([](cml::result<std::any> got) { return std::any_cast<int>(*got); })) == 2);
}

void calls_rethrow()
{
    EXPECT(throws("up", [] { return cml::choose(cml::branch(throw_up), cml::after(1h)); }));
    EXPECT(throws("up", [] { return cml::choose(cml::on_return(throw_up), cml::after(1h)); }));
    const cml::channel<Owned> channel(1);
    Owned kept;
    EXPECT(channel.send(make<Owned>(3)) == CML_OK);
    EXPECT(throws("up", [&] {
        return cml::choose(cml::branch([] { return wait_for_ever() + throw_up(); }),
                           channel.on_recv([&](Owned owned) { kept = std::move(owned); }));
    }));
    EXPECT(number_of(kept) == 3);
    EXPECT(throws("up", [] { return cml::within(1h, throw_up); }) && throws("up", [] { return cml::run(throw_up); }));
    EXPECT(throws("up", [] { return cml::blocking(throw_up); }) &&
           throws("up", [] { return cml::contained(throw_up); }));
    const cml::handle mutex{cml_mutex_new()};
    EXPECT(throws("up", [&] { return cml::with_mutex(mutex.get(), throw_up); }));
    EXPECT(cml::with_mutex(mutex.get(), [] { return 4; }) == 4);
}

void whole_calls_race()
{
    EXPECT(cml::choose(cml::on_return([] { return cml::sleep(1ms) + 6; }, [](ssize_t result) { return result + 1; }),
                       cml::on_return(wait_for_ever)) == 7);
    cml::racer thrower(throw_up);
    cml::racer winner([] { return 9; }, 1h);
    cml::racer late(wait_for_ever, 2h);
    EXPECT(cml::race(thrower, winner, late) == 1);
    EXPECT(thrower.result == CML_FAILED && winner.result == 9 && late.result == CML_CANCELED);
    EXPECT(throws("up", [] { return cml::race(cml::racer([] { return -EIO; }), cml::racer(throw_up)); }));
}

void expect_place(const char *before, int line)
{
    const std::string wanted = before + std::string(__FILE__ ":") + std::to_string(line);
    EXPECT(std::strstr(cml_run_error(), wanted.c_str()));
}

void reports_name_the_users_lines()
{
    cml_options options = {};
    options.isolated = true;
    options.on_failure = [](const char * /*line*/, void * /*arg*/) {};
    const int first = __LINE__ + 3;
    const int status = cml::run(
        [] {
            const cml::channel<std::string> silent;
            const auto listen = [silent] { return silent.recv().status(); };
            EXPECT(cml::spawn(listen) == CML_OK);
            EXPECT(cml::spawn(listen) == CML_OK);
            cml::thread thread(listen);
            return cml::choose(cml::on_return([&] { return thread.join().status(); }));
        },
        options);
    EXPECT(status == CML_DEADLOCK);
    expect_place("the channel made at ", first);
    for (int line = first + 2; line <= first + 5; line++)
        expect_place("(spawned at ", line);

    const cml::runtime runtime(options);
    EXPECT(runtime.spawn([token = Token(1)] { throw_up(); }) == CML_OK);
    EXPECT(runtime.stop() == CML_FAILED && std::strstr(cml_run_error(), "uncaught exception: up"));
    expect_place("(spawned at ", __LINE__ - 2);
    EXPECT(runtime.spawn([token = Token(2)] {}) == CML_CLOSED);
}

void outside_threads_take_part()
{
    EXPECT(cml::spawn([token = Token(1)] {}) == CML_NO_RUN);
    EXPECT(throws(cml_strerror(CML_NO_RUN), [] { return cml::group().wait(); }));
    EXPECT(throws(cml_strerror(CML_NO_RUN), [] { return cml::thread(wait_for_ever).join(); }));
    EXPECT(throws(std::bad_alloc().what(), [] { return cml::channel<int>(SIZE_MAX - 1); }));
    const cml::runtime runtime;
    const cml::channel<Token> tokens;
    EXPECT(runtime.spawn([tokens, token = Token(5)]() mutable { return tokens.send(std::move(token)); }) == CML_OK);
    std::thread([&] { EXPECT(tokens.recv()->number() == 5); }).join();
}

} // namespace

int main() /* NOLINT(bugprone-exception-escape): a stray exception fails the test */
{
    EXPECT(cml::duration(1500ns).count() == 1500 &&
           cml::duration(std::chrono::duration<double>(0.5)).count() == CML_MS(500));
    EXPECT(cml::duration(-1h).count() == 0 && cml::duration(std::chrono::hours::max()).count() == CML_FOREVER);
    for (const unsigned workers : {1U, 4U}) {
        cml_options options = {};
        options.workers = workers;
        void (*const tests[])() = {values_are_conserved<Token, Owned, Wide, std::string>,
                                   lvalues_are_copied,
                                   handles_count_references,
                                   groups_rethrow,
                                   threads_are_joined,
                                   calls_rethrow,
                                   a_reused_case_forgets_its_exception,
                                   a_handler_that_accepts_anything_gets_the_value,
                                   whole_calls_race};
        for (const auto test : tests) {
            EXPECT(cml::run(test, options) == CML_OK);
            EXPECT(live_tokens == 0);
        }
    }
    reports_name_the_users_lines();
    outside_threads_take_part();
    EXPECT(live_tokens == 0);
}
