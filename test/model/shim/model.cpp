// The one file that sees Relacy: the primitives, the clock, the allocator and main().

#include "model.hpp"

#include <sluice/detail/recycler.hpp>

#include <array>
#include <cstring>
#include <ctime>
#include <span>
#include <string_view>

#include <link.h>

// Not <relacy/relacy.hpp>, which redefines new, delete, assert and the memory orders.
#include <relacy/context.hpp>

#include <relacy/atomic.hpp>
#include <relacy/backoff.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/var.hpp>

namespace model {
namespace {

// Relacy finds leaks by replacing these, but inline. Other files need them to be emitted.
[[gnu::used]] void* (*const emit_new)(std::size_t) = &::operator new;
[[gnu::used]] void (*const emit_delete)(void*) noexcept = &::operator delete;

using word_impl = rl::atomic<std::uint64_t>;
using var_impl = rl::var<int>;
using condition_impl = rl::condvar<condition>;

// What one schedule needs besides the check's own state.
struct schedule_state {
    unsigned steps_per_switch = 1;
    long nanoseconds = 0;
} schedule;

// Model threads are fibers, and would share the program's thread_locals. So every call that may switch to another keeps
// a copy of them, and puts that back when its turn comes again.
class own_thread_locals {
public:
    own_thread_locals() { std::ranges::copy(live, saved_.begin()); }
    own_thread_locals(const own_thread_locals&) = delete;
    ~own_thread_locals() { restore(); }

    void restore() const { std::copy_n(saved_.begin(), live.size(), live.begin()); }

private:
    static constexpr std::size_t room = 512;

    static std::span<std::byte> locate() {
        std::span<std::byte> found;
        const auto visit_program = [](dl_phdr_info* program, std::size_t, void* out) {
            for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
                if (segment.p_type == PT_TLS)
                    *static_cast<decltype(found)*>(out) = {static_cast<std::byte*>(program->dlpi_tls_data),
                                                           segment.p_memsz};
            }
            return 1; // the libraries come after it
        };
        dl_iterate_phdr(visit_program, &found);
        if (found.size() > room)
            std::abort();
        return found;
    }

    static inline const std::span<std::byte> live = locate();
    std::array<std::byte, room> saved_;
};

const own_thread_locals of_a_new_thread;

template <class T, class... Args>
T& construct(opaque& room, Args... args) {
    static_assert(sizeof(T) <= sizeof room.bytes);
    static_assert(alignof(T) <= alignof(opaque));
    return *::new (static_cast<void*>(room.bytes)) T(args...);
}

template <class T>
T& as(const opaque& room) noexcept {
    return *std::launder(reinterpret_cast<T*>(room.bytes));
}

rl::debug_info info(site where) noexcept {
    return {where.function, where.file, where.line};
}

rl::memory_order translate(std::memory_order order) noexcept {
    switch (order) {
    case std::memory_order_relaxed:
        return rl::mo_relaxed;
    case std::memory_order_consume:
    case std::memory_order_acquire:
        return rl::mo_acquire;
    case std::memory_order_release:
        return rl::mo_release;
    case std::memory_order_acq_rel:
        return rl::mo_acq_rel;
    default:
        return rl::mo_seq_cst;
    }
}

// Relacy draws a thread anew at every step, so one thread almost never gets far while another stands still. Most races
// need just that, so this skips most of the draws in most schedules.
class step {
public:
    step() : keeps_running_(rl::rand(schedule.steps_per_switch) != 0) {
        if (keeps_running_)
            rl::ctx().disable_preemption();
    }
    step(const step&) = delete;
    ~step() {
        if (keeps_running_)
            rl::ctx().enable_preemption();
    }

private:
    own_thread_locals own_;
    bool keeps_running_;
};

struct registered {
    void (*body)();
    unsigned cost;
};

using check_table = std::map<std::string_view, registered>;

check_table& checks() {
    static check_table table;
    return table;
}

struct suite : rl::test_suite<suite, 1> {
    static constexpr rl::thread_id_t dynamic_thread_count = max_actors;
    static inline void (*body)() = nullptr;

    void thread(unsigned) {
        schedule = {.steps_per_switch = 1U << rl::rand(6)};
        of_a_new_thread.restore();
        body();
    }
};

// Schedule n has the seed n. The first that fails is run again, to print its history.
bool explore(void (*body)(), rl::iteration_t schedules) {
    using scheduler = rl::random_scheduler<suite::params::thread_count>;
    suite::body = body;
    std::ostream silent(nullptr);
    rl::test_params params;
    params.iteration_count = schedules;
    params.execution_depth_limit = 20'000;
    params.progress_stream = &silent;
    rl::ostringstream failed_at;
    if (rl::run_test<suite, scheduler>(params, failed_at, false) == rl::test_result_success)
        return true;
    params.initial_state = failed_at.str();
    params.collect_history = true;
    rl::run_test<suite, scheduler>(params, failed_at, true);
    return false;
}

} // namespace

check::check(const char* name, void (*body)(), unsigned cost) {
    checks().emplace(name, registered{body, cost});
}

void race(std::initializer_list<std::function<void()>> actors) {
    expect(actors.size() <= max_actors);
    const own_thread_locals own;
    const auto act = [](void* actor) -> void* {
        of_a_new_thread.restore();
        (*static_cast<const std::function<void()>*>(actor))();
        return nullptr;
    };
    std::array<rl::win_waitable_object*, max_actors> threads{};
    std::size_t started = 0;
    for (const std::function<void()>& actor : actors)
        threads[started++] = rl::ctx().create_thread(act, const_cast<std::function<void()>*>(&actor));
    while (started > 0)
        threads[--started]->wait(false, false, RL_INFO);
}

void expect(bool holds, site where) {
    if (!holds)
        rl::ctx().fail_test("", rl::test_result_user_assert_failed, info(where));
}

unsigned choose(unsigned limit) {
    return rl::rand(limit);
}

void yield(site where) {
    const own_thread_locals own;
    rl::yield(1, info(where));
}

var::var(int value) {
    construct<var_impl>(impl_, value);
}

var::~var() {
    set(0); // to destroy is to write
    std::destroy_at(&as<var_impl>(impl_));
}

int var::get(site where) const {
    return as<var_impl>(impl_)(info(where)).load();
}

void var::set(int value, site where) {
    as<var_impl>(impl_)(info(where)).store(value);
}

void word::create(std::uint64_t value) {
    exists_ = true;
    const rl::preemption_disabler not_shared_yet(rl::ctx());
    construct<word_impl>(impl_, value);
}

word::~word() {
    if (exists_)
        std::destroy_at(&as<word_impl>(impl_));
}

std::uint64_t word::load(std::memory_order order, site where) const {
    const step one;
    return as<word_impl>(impl_).load(translate(order), info(where));
}

void word::store(std::uint64_t value, std::memory_order order, site where) {
    const step one;
    as<word_impl>(impl_).store(value, translate(order), info(where));
}

std::uint64_t word::modify(operation op, std::uint64_t operand, std::memory_order order, site where) {
    const step one;
    auto& w = as<word_impl>(impl_);
    switch (op) {
    case operation::add:
        return w.fetch_add(operand, translate(order), info(where));
    case operation::subtract:
        return w.fetch_sub(operand, translate(order), info(where));
    case operation::bit_and:
        return w.fetch_and(operand, translate(order), info(where));
    case operation::bit_or:
        return w.fetch_or(operand, translate(order), info(where));
    default:
        return w.exchange(operand, translate(order), info(where));
    }
}

bool word::compare_exchange(std::uint64_t& expected, std::uint64_t desired, bool weak, std::memory_order order,
                            site where) {
    const step one;
    auto& w = as<word_impl>(impl_);
    return weak ? w.compare_exchange_weak(expected, desired, translate(order), info(where))
                : w.compare_exchange_strong(expected, desired, translate(order), info(where));
}

mutex::mutex() {
    construct<rl::mutex>(impl_);
}

mutex::~mutex() {
    std::destroy_at(&as<rl::mutex>(impl_));
}

void mutex::lock(site where) {
    const own_thread_locals own;
    as<rl::mutex>(impl_).lock(info(where));
}

void mutex::unlock(site where) {
    const own_thread_locals own;
    as<rl::mutex>(impl_).unlock(info(where));
}

condition::condition() {
    constexpr bool wakes_spuriously = true;
    construct<condition_impl>(impl_).init(wakes_spuriously, RL_INFO);
}

condition::~condition() {
    const own_thread_locals own;
    as<condition_impl>(impl_).deinit(RL_INFO);
    std::destroy_at(&as<condition_impl>(impl_));
}

bool condition::wait(mutex& held, bool timed, site where) {
    const own_thread_locals own;
    return as<condition_impl>(impl_).wait(as<rl::mutex>(held.impl_), timed, info(where)) !=
           rl::sema_wakeup_reason_timeout;
}

void condition::notify_one(site where) {
    const own_thread_locals own;
    as<condition_impl>(impl_).notify_one(info(where));
}

void condition::notify_all(site where) {
    const own_thread_locals own;
    as<condition_impl>(impl_).notify_all(info(where));
}

} // namespace model

// Every clock. The schedule decides when time passes, so that a failure can be replayed.
extern "C" int clock_gettime(clockid_t, timespec* tp) noexcept {
    if (rl::is_ctx() && rl::rand(4) == 0)
        model::schedule.nanoseconds += 300'000;
    *tp = {.tv_sec = 1, .tv_nsec = model::schedule.nanoseconds};
    return 0;
}

namespace sluice::detail {

void* allocate_block(std::size_t size) {
    return ::operator new(size);
}

void free_block(void* block, std::size_t size) noexcept {
    explicit_bzero(block, size); // a later read of plain data must not find what was there
    ::operator delete(block);
}

} // namespace sluice::detail

// With no arguments, lists the checks. Otherwise runs one, and returns 1 if it fails.
int main(int argc, char** argv) {
    if (argc == 1) {
        for (const auto& [name, check] : model::checks())
            std::cout << name << '\n';
        return 0;
    }
    const auto found = model::checks().find(argv[1]);
    const rl::iteration_t schedules = argc == 3 ? std::strtoull(argv[2], nullptr, 10) : 0;
    if (found == model::checks().end() || schedules == 0) {
        std::cerr << "usage: " << argv[0] << " [CHECK SCHEDULES]\n";
        return 2;
    }
    return model::explore(found->second.body, 1 + schedules / found->second.cost) ? 0 : 1;
}
