#include "queue/task_queue.hpp"

#include <boost/lockfree/queue.hpp>

// Boost.Lockfree's free list races with itself by design, and checks tags afterwards. Under ThreadSanitizer, plain
// accesses are ignored inside its calls and nowhere else, so users need no suppression and their own races still show.
#if defined(__SANITIZE_THREAD__)
#define SLUICE_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SLUICE_TSAN
#endif
#endif

#ifdef SLUICE_TSAN
extern "C" void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);
#endif

namespace sluice::detail {
namespace {

struct [[maybe_unused]] inside_lockfree {
#ifdef SLUICE_TSAN
    inside_lockfree() noexcept {
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    }
    ~inside_lockfree() {
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    }
#endif
};

// Boost's queue has no exact bound, and cannot remove or show an element. So a counter keeps the bound and the door,
// and a sweep or a look at the head moves live nodes to `front_`, a locked list that consumers empty first.
class lockfree_queue final : public task_queue {
public:
    lockfree_queue(consumer_signal& consumers, job_host& host, std::size_t capacity)
        : consumers_(consumers), host_(host), capacity_(capacity) {}

    ~lockfree_queue() override {
        for (closure left{}; pop(left, false);)
            left.ops->drop(left);
    }

    result push(task& t, push_mode mode) override {
        const consumer_signal::producer_guard guard(consumers_);
        auto fresh = std::make_unique<node>();
        std::uint64_t old = state_.load();
        do {
            if ((old & closed) != 0 && mode == push_mode::if_open)
                return result::closed;
            if (old / one >= capacity_)
                return result::full;
        } while (!state_.compare_exchange_weak(old, old + one));

        job* const j = job_in(t);
        if (j && !j->enter(host_)) {
            state_.fetch_sub(one);
            return result::dead;
        }
        fresh->ticket = accepted_.fetch_add(1, std::memory_order_relaxed);
        fresh->work = release(t);
        link(*fresh.release());
        consumers_.notify();
        return result::queued;
    }

    bool pop(closure& out, bool) noexcept override {
        while (node* n = next()) {
            out = n->work;
            delete n;
            job* const j = job_in(out);
            if (!j || j->claim(host_)) {
                state_.fetch_sub(one);
                return true;
            }
            dead_.fetch_sub(1, std::memory_order_relaxed);
            discard_dead(j);
        }
        return false;
    }

    void withdraw(job&) noexcept override {
        state_.fetch_sub(one);
        const auto dead = dead_.fetch_add(1, std::memory_order_relaxed) + 1;
        if (dead >= static_cast<std::int64_t>(std::max(sweep_floor, size())))
            sweep();
    }

    void set_open(bool open) noexcept override {
        if (open)
            state_.fetch_and(~closed);
        else
            state_.fetch_or(closed);
    }

    bool empty() noexcept override { return size() == 0; }
    std::size_t size() const noexcept override { return state_.load() / one; }
    std::uint64_t accepted() const noexcept override { return accepted_.load(std::memory_order_relaxed); }

    std::optional<time_point> oldest() noexcept override {
        const std::lock_guard lock(front_lock_);
        for (node& n : front_) {
            if (is_live(n))
                return stamp_of(n.work);
        }
        while (node* n = move_to_front()) {
            if (is_live(*n))
                return stamp_of(n->work);
        }
        return std::nullopt;
    }

private:
    struct node : recycled, boost::intrusive::list_base_hook<> {
        closure work{};
        std::uint64_t ticket = 0;
    };

    static constexpr std::uint64_t closed = 1;
    static constexpr std::uint64_t one = 2;

    static bool is_live(node& n) noexcept {
        const job* j = job_in(n.work);
        return !j || j->is_queued();
    }

    // The room is already promised, so a node for which Boost has no memory goes to `front_`, behind all the others.
    void link(node& n) noexcept {
        try {
            const inside_lockfree scope;
            if (nodes_.push(&n))
                return;
        } catch (const std::bad_alloc&) {
        }
        const std::lock_guard lock(front_lock_);
        move_all_to_front();
        insert(n);
    }

    node* unlink() noexcept {
        const inside_lockfree scope;
        node* n = nullptr;
        return nodes_.pop(n) ? n : nullptr;
    }

    node* next() noexcept {
        // `front_in_use_` is raised before a node is moved, so the second look catches a sweep that began meanwhile and
        // may hold older nodes than `n`.
        node* n = front_in_use_.load() ? nullptr : unlink();
        if (!front_in_use_.load())
            return n;
        const std::lock_guard lock(front_lock_);
        if (n)
            insert(*n);
        if (front_.empty()) {
            front_in_use_.store(false);
            return unlink();
        }
        n = &front_.front();
        front_.pop_front();
        return n;
    }

    // These three need `front_lock_`.
    void insert(node& n) noexcept {
        front_in_use_.store(true);
        auto after = front_.end();
        while (after != front_.begin() && std::prev(after)->ticket > n.ticket)
            --after;
        front_.insert(after, n);
    }

    node* move_to_front() noexcept {
        front_in_use_.store(true);
        node* n = unlink();
        if (n)
            insert(*n);
        return n;
    }

    void move_all_to_front() noexcept {
        const std::uint64_t end = accepted(); // producers carry on meanwhile
        for (const node* n = move_to_front(); n && n->ticket < end;)
            n = move_to_front();
    }

    void sweep() noexcept {
        boost::intrusive::list<node> dead;
        {
            const std::lock_guard lock(front_lock_);
            move_all_to_front();
            front_.remove_and_dispose_if([](const node& n) { return !is_live(const_cast<node&>(n)); },
                                         [&](node* n) { dead.push_back(*n); });
            dead_.fetch_sub(static_cast<std::int64_t>(dead.size()), std::memory_order_relaxed);
        }
        dead.clear_and_dispose([](node* n) {
            discard_dead(n->work.as<job*>());
            delete n;
        });
    }

    consumer_signal& consumers_;
    job_host& host_;
    const std::size_t capacity_;
    boost::lockfree::queue<node*> nodes_{0};
    alignas(cache_line) std::atomic<std::uint64_t> state_{closed}; // live entries, and the door
    std::atomic<std::uint64_t> accepted_{0};
    alignas(cache_line) std::atomic<bool> front_in_use_{false};
    std::atomic<std::int64_t> dead_{0}; // briefly negative if a consumer meets a node before its withdrawal
    spin_lock front_lock_;
    boost::intrusive::list<node> front_;
};

} // namespace

std::unique_ptr<task_queue> make_lockfree_queue(consumer_signal& consumers, job_host& host, std::size_t capacity) {
    return std::make_unique<lockfree_queue>(consumers, host, capacity);
}

} // namespace sluice::detail
