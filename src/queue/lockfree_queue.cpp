#include "queue/node_allocator.hpp"
#include "queue/stand_back.hpp"
#include "queue/task_queue.hpp"
#include "task/task_slot.hpp"

#include <boost/intrusive/list.hpp>
#include <boost/lockfree/queue.hpp>

// Boost.Lockfree's free list races with itself by design, and checks tags afterwards. Under ThreadSanitizer, plain
// accesses are ignored inside its calls and nowhere else, so users need no suppression and their own races still show.
#ifdef SLUICE_THREAD_SANITIZER
extern "C" void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);
#endif

namespace sluice::detail {
namespace {

struct [[maybe_unused]] inside_lockfree {
#ifdef SLUICE_THREAD_SANITIZER
    inside_lockfree() noexcept {
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    }
    ~inside_lockfree() {
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    }
#endif
};

// Boost's queue has no exact bound, and cannot remove or show an element. So counters keep the bound, and entries that
// must be looked at move to `front_`, a locked list that consumers empty first. A job that is withdrawn from there goes
// at once. One in Boost's queue stays as a dead entry; while those are many, each withdrawal moves a few more over.
class lockfree_queue final : public task_queue, private job_container {
public:
    lockfree_queue(consumer_signal& consumers, job_host& host, std::size_t capacity)
        : consumers_(consumers), host_(host), capacity_(capacity) {}

    ~lockfree_queue() override {
        for (closure left{}; pop(left, false);)
            left.ops->drop(left);
    }

    result push(task& t, push_mode mode) override {
        const consumer_signal::producer_guard guard(consumers_);
        std::uint64_t old = state_.load();
        for (;; old = state_.load()) {
            if ((old & closed) != 0 && mode == push_mode::if_open)
                return result::closed;
            if (!has_room(old / one))
                return result::full;
            if (state_.compare_exchange_strong(old, old + one))
                break;
            stand_back();
        }

        job* const j = job_in(t);
        if (j && !j->enter(host_)) {
            unused_tickets_.fetch_add(1);
            return result::dead;
        }
        try {
            const inside_lockfree scope;
            entries_.push({closure_of(t), old / one});
        } catch (const std::bad_alloc&) {
            if (!j || j->claim(host_)) {
                unused_tickets_.fetch_add(1);
                throw;
            }
            dead_.fetch_sub(1, std::memory_order_relaxed); // it has been cancelled, and so counts as accepted
            discard_dead(j);
        }
        release(t);
        consumers_.notify();
        return result::queued;
    }

    bool pop(closure& out, bool linger) noexcept override {
        constinit thread_local bool has_collided = false;
        const auto taken = [this] { return released_.load(std::memory_order_relaxed); };
        if (std::exchange(has_collided, false))
            give_way(taken);
        const std::uint64_t before = taken();
        for (entry e; next(e);) {
            if (take(e, out)) {
                has_collided = taken() != before + 1;
                streak_.store(streak_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
                return true;
            }
        }
        // A consumer on a producer's heels fights it for every node. Standing back lets the producer get ahead.
        if (streak_.load(std::memory_order_relaxed) != 0 && streak_.exchange(0, std::memory_order_relaxed) > 1 &&
            linger)
            stand_back();
        return false;
    }

    void withdraw(job& j) noexcept override {
        released_.fetch_add(1);
        const auto dead = dead_.fetch_add(1, std::memory_order_relaxed) + 1;
        std::unique_lock lock(front_lock_);
        if (node* n = entry_of<node>(j))
            discard(*n, lock);
        for (int moves = dead >= static_cast<std::int64_t>(std::max(few_dead, size())) ? 4 : 0; moves > 0; --moves) {
            if (node* n = move_to_front(); n && !is_live(*n))
                discard(*n, lock);
        }
    }

    void set_open(bool open) noexcept override {
        if (open)
            state_.fetch_and(~closed);
        else
            state_.fetch_or(closed);
    }

    void set_capacity(std::size_t capacity) noexcept override { capacity_.store(capacity); }
    std::uint64_t released() const noexcept override { return released_.load(); }

    std::uint64_t accepted() const noexcept override {
        const std::uint64_t unused = unused_tickets_.load();
        return state_.load() / one - unused;
    }

    // A push that takes a ticket and then fails is either still under way, or has marked that ticket as unused.
    std::uint64_t surely_accepted() const noexcept override {
        const std::uint64_t tickets = state_.load() / one;
        const std::uint64_t under_way = consumers_.producers();
        const std::uint64_t at_least = tickets - std::min(tickets, under_way + unused_tickets_.load());
        std::uint64_t most = most_reported_.load();
        while (most < at_least && !most_reported_.compare_exchange_weak(most, at_least)) {
        }
        return std::max(most, at_least);
    }

    bool empty() noexcept override {
        const std::uint64_t left = released(); // first, so that a task which is there throughout is never missed
        return accepted() == left;
    }

    time_point oldest() noexcept override {
        std::unique_lock lock(front_lock_);
        node* n = first();
        for (; n && !is_live(*n); n = first())
            discard(*n, lock);
        return n ? stamp_of(n->work) : never;
    }

private:
    struct entry {
        closure work;
        std::uint64_t ticket;
    };

    using boost_queue = boost::lockfree::queue<entry, boost::lockfree::allocator<node_allocator<entry>>>;

    struct node : entry, recycled, boost::intrusive::list_base_hook<> {};

    static constexpr std::uint64_t closed = 1;
    static constexpr std::uint64_t one = 2;
    static constexpr std::size_t few_dead = 256;

    static bool is_live(node& n) noexcept {
        const job* j = job_in(n.work);
        return !j || j->is_queued();
    }

    // The consumers' cache line is read only when the room last seen has been used up.
    bool has_room(std::uint64_t tickets) noexcept {
        const std::size_t capacity = capacity_.load();
        if (excess(tickets, freed_seen_.load(std::memory_order_relaxed)) < capacity)
            return true;
        const std::uint64_t freed = released_.load() + unused_tickets_.load();
        freed_seen_.store(freed, std::memory_order_relaxed);
        return excess(tickets, freed) < capacity;
    }

    // Returns false if the entry was dead.
    bool take(const entry& e, closure& out) noexcept {
        out = e.work;
        job* const j = job_in(out);
        if (!j || j->claim(host_)) {
            released_.fetch_add(1);
            return true;
        }
        dead_.fetch_sub(1, std::memory_order_relaxed);
        discard_dead(j);
        return false;
    }

    bool unlink(entry& e) noexcept {
        const inside_lockfree scope;
        return entries_.pop(e);
    }

    bool next(entry& e) noexcept {
        // `front_in_use_` is raised before an entry is moved. So the second look catches a move that began meanwhile,
        // which may have taken older entries than `e`.
        const bool has_entry = !front_in_use_.load() && unlink(e);
        if (!front_in_use_.load())
            return has_entry;
        const std::lock_guard lock(front_lock_);
        if (front_.empty()) {
            front_in_use_.store(false);
            return has_entry || unlink(e);
        }
        node& oldest = front_.front();
        if (!has_entry) {
            e = remove(oldest);
        } else if (oldest.ticket < e.ticket) {
            detach(oldest);
            std::swap(e, static_cast<entry&>(oldest));
            insert(oldest);
        }
        return true;
    }

    // These need `front_lock_`.
    void insert(node& n) noexcept {
        auto after = front_.end();
        while (after != front_.begin() && std::prev(after)->ticket > n.ticket)
            --after;
        front_.insert(after, n);
        if (job* j = job_in(n.work))
            set_entry(*j, &n);
    }

    void detach(node& n) noexcept {
        front_.erase(front_.iterator_to(n));
        if (job* j = job_in(n.work))
            set_entry(*j, nullptr);
    }

    entry remove(node& n) noexcept {
        detach(n);
        return *std::unique_ptr<node>(&n);
    }

    // Null if there is nothing to move, or no memory to move it to.
    node* move_to_front() noexcept {
        try {
            auto n = std::make_unique<node>();
            front_in_use_.store(true);
            if (!unlink(*n))
                return nullptr;
            insert(*n);
            return n.release();
        } catch (const std::bad_alloc&) {
            return nullptr;
        }
    }

    node* first() noexcept { return front_.empty() ? move_to_front() : &front_.front(); }

    // It releases the lock for a moment.
    void discard(node& dead, std::unique_lock<spin_lock>& lock) noexcept {
        entry e = remove(dead);
        lock.unlock();
        dead_.fetch_sub(1, std::memory_order_relaxed);
        discard_dead(e.work.as<job*>());
        lock.lock();
    }

    consumer_signal& consumers_;
    job_host& host_;
    std::atomic<std::size_t> capacity_;
    std::atomic<bool> front_in_use_{false};

    alignas(2 * cache_line) boost_queue entries_{0};

    alignas(2 * cache_line) std::atomic<std::uint64_t> state_{closed}; // the tickets given out, and `closed`
    std::atomic<std::uint64_t> unused_tickets_{0};                     // those whose push then failed
    std::atomic<std::uint64_t> freed_seen_{0};

    alignas(2 * cache_line) std::atomic<std::uint64_t> released_{0};
    std::atomic<unsigned> streak_{0}; // roughly how many were taken since the queue was last found empty
    mutable std::atomic<std::uint64_t> most_reported_{0}; // by surely_accepted()
    std::atomic<std::int64_t> dead_{0}; // briefly negative if a consumer meets an entry before its withdrawal
    spin_lock front_lock_;              // guards `front_`, and the notes in its jobs
    boost::intrusive::list<node> front_;
};

} // namespace

std::unique_ptr<task_queue> make_lockfree_queue(consumer_signal& consumers, job_host& host, std::size_t capacity) {
    return std::make_unique<lockfree_queue>(consumers, host, capacity);
}

} // namespace sluice::detail
