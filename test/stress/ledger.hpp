#pragma once

// The storm's random choices and its book-keeping.

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <utility>

namespace storm {

inline std::atomic<std::uint64_t> current_seed{0};

inline void require(bool holds, const char* promise) {
    if (holds)
        return;
    std::fprintf(stderr, "FAIL storm: seed %llu broke the promise that %s\n",
                 static_cast<unsigned long long>(current_seed), promise);
    std::_Exit(1);
}

class dice {
public:
    explicit dice(std::uint64_t seed) : engine_(seed) {}

    std::uint64_t next() { return engine_(); }
    int below(int n) { return static_cast<int>(next() % static_cast<unsigned>(n)); }
    bool chance(int percent) { return below(100) < percent; }

    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[next() % choices.size()];
    }

private:
    std::mt19937_64 engine_;
};

struct ledger {
    std::atomic<std::uint64_t> tasks{0};
    std::atomic<long> alive{0};    // callables not yet destroyed
    std::atomic<long> must_run{0}; // of those that nothing may drop
    std::atomic<long> pending_handlers{0};
    std::atomic<long> open_hooks{0};
    std::atomic<int> terminations{0};
};

struct failure {};

// A move-only task that notices being run twice, and whose owner can ask whether it ran.
class body {
public:
    using flag = std::shared_ptr<std::atomic<bool>>;

    body(ledger& book, bool throws, flag ran = nullptr) : book_(&book), ran_(std::move(ran)), throws_(throws) {
        ++book.tasks;
        ++book.alive;
    }
    body(body&& other) noexcept
        : book_(std::exchange(other.book_, nullptr)), ran_(std::move(other.ran_)), throws_(other.throws_) {}

    ~body() {
        if (book_)
            --book_->alive;
    }

    int operator()() {
        require(book_ && !std::exchange(has_run_, true), "a task runs at most once");
        if (ran_)
            *ran_ = true;
        return throws_ ? throw failure() : 1;
    }

private:
    ledger* book_;
    flag ran_;
    bool throws_;
    bool has_run_ = false;
};

} // namespace storm
