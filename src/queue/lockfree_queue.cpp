#include "queue/task_queue.hpp"
#include "task/job_container.hpp"

#include <boost/intrusive/list.hpp>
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

// Boost's queue has no exact bound, and cannot remove or show an element. So a counter keeps the bound, and nodes that
// must be looked at move to `front_`, a locked list that consumers empty first. A job that is withdrawn from there goes
// at once. One in Boost's queue stays as a dead node; while those are many, each withdrawal moves a few more nodes
// over.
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
        auto fresh = std::make_unique<node>();
        std::uint64_t old = state_.load();
        do {
            if ((old & closed) != 0 && mode == push_mode::if_open)
                return result::closed;
            if (old / one >= capacity_.load())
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
            if (take(*n, out))
                return true;
        }
        return false;
    }

    bool pop_older(closure& out, time_point cutoff) noexcept override {
        for (;;) {
            std::unique_lock lock(front_lock_);
            node* const n = first();
            if (!n || stamp_of(n->work) >= cutoff)
                return false;
            remove(*n);
            lock.unlock();
            if (take(*n, out))
                return true;
        }
    }

    void withdraw(job& j) noexcept override {
        state_.fetch_sub(one);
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
    bool empty() noexcept override { return size() == 0; }
    std::size_t size() const noexcept override { return state_.load() / one; }
    std::uint64_t accepted() const noexcept override { return accepted_.load(std::memory_order_relaxed); }

    time_point oldest() noexcept override {
        std::unique_lock lock(front_lock_);
        node* n = first();
        for (; n && !is_live(*n); n = first())
            discard(*n, lock);
        return n ? stamp_of(n->work) : never;
    }

private:
    struct node : recycled, boost::intrusive::list_base_hook<> {
        closure work{};
        std::uint64_t ticket = 0;
    };

    static constexpr std::uint64_t closed = 1;
    static constexpr std::uint64_t one = 2;
    static constexpr std::size_t few_dead = 256;

    static bool is_live(node& n) noexcept {
        const job* j = job_in(n.work);
        return !j || j->is_queued();
    }

    // Frees a node that has left the queue. Returns false if it was dead.
    bool take(node& n, closure& out) noexcept {
        out = n.work;
        delete &n;
        job* const j = job_in(out);
        if (!j || j->claim(host_)) {
            state_.fetch_sub(one);
            return true;
        }
        dead_.fetch_sub(1, std::memory_order_relaxed);
        discard_dead(j);
        return false;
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
        // `front_in_use_` is raised before a node is moved, so the second look catches a move that began meanwhile, so
        // that `front_` may hold older nodes than `n`.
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
        remove(*n);
        return n;
    }

    // These need `front_lock_`.
    void insert(node& n) noexcept {
        front_in_use_.store(true);
        auto after = front_.end();
        while (after != front_.begin() && std::prev(after)->ticket > n.ticket)
            --after;
        front_.insert(after, n);
        if (job* j = job_in(n.work))
            set_entry(*j, &n);
    }

    void remove(node& n) noexcept {
        front_.erase(front_.iterator_to(n));
        if (job* j = job_in(n.work))
            set_entry(*j, nullptr);
    }

    node* first() noexcept { return front_.empty() ? move_to_front() : &front_.front(); }

    // It releases the lock for a moment.
    void discard(node& dead, std::unique_lock<spin_lock>& lock) noexcept {
        remove(dead);
        lock.unlock();
        dead_.fetch_sub(1, std::memory_order_relaxed);
        discard_dead(dead.work.as<job*>());
        delete &dead;
        lock.lock();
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

    consumer_signal& consumers_;
    job_host& host_;
    std::atomic<std::size_t> capacity_;
    boost::lockfree::queue<node*> nodes_{0};
    alignas(cache_line) std::atomic<std::uint64_t> state_{closed}; // the number of live entries, and `closed`
    std::atomic<std::uint64_t> accepted_{0};
    alignas(cache_line) std::atomic<bool> front_in_use_{false};
    std::atomic<std::int64_t> dead_{0}; // briefly negative if a consumer meets a node before its withdrawal
    spin_lock front_lock_;              // guards `front_`, and the notes in its jobs
    boost::intrusive::list<node> front_;
};

} // namespace

std::unique_ptr<task_queue> make_lockfree_queue(consumer_signal& consumers, job_host& host, std::size_t capacity) {
    return std::make_unique<lockfree_queue>(consumers, host, capacity);
}

} // namespace sluice::detail
