// How a thread_pool's tasks find a worker.

#include "pool/pool_core.hpp"

namespace sluice::detail {
namespace {

// Spreads producer threads over the inboxes, each always to the same one.
std::size_t producer_number() noexcept {
    static constinit std::atomic<std::uint32_t> producers{0};
    constinit thread_local std::uint32_t mine = 0;
    if (mine == 0)
        mine = producers.fetch_add(1, std::memory_order_relaxed) * 0x9E3779B9U | 1U; // multiples of the golden ratio
    return mine;
}

} // namespace

void pool_core::post(task&& t) {
    lane* target = nullptr;
    if (is_worker()) {
        auto& w = static_cast<pool_worker&>(*this_worker_binding.self);
        w.posted = true;
        target = w.own;
        if (target && target->deque.room() > 0 && !w.orphaned) {
            w.local_posts.add();
            return target->deque.push(t);
        }
    }
    if (!target)
        target = lanes_[producer_number() * lanes_.size() >> 32].get();
    target->inbox.push(t, task_queue::push_mode::if_open);
}

void pool_core::serve(pool_worker& w) noexcept {
    {
        const scoped_value in_pool(this_worker_binding, {.pool = this, .self = &w});
        const pool_tasks::worker_scope running_tasks(tasks_);
        work(*this, w);
    }
    lot().resign(*w.seat);
    const std::lock_guard lock(roster_mutex_);
    thread_count_.set(threads() - 1);
}

void pool_core::run(pool_worker& w, closure& c) noexcept {
    w.started.add();
    if (!tasks_.run(c))
        w.failed.add();
    w.completed.add();
}

bool pool_core::take(pool_worker& w, closure& out) noexcept {
    const bool owes_a_turn = std::exchange(w.owes_a_turn, false);
    if (!w.own)
        return (owes_a_turn && steal(w, out)) || take_posted(w, out, !w.posted) || steal(w, out);
    if (owes_a_turn && take_turn(w, out))
        return true;
    return w.own->deque.pop(out, false) || take_posted(w, out, !w.posted) || steal(w, out);
}

// A worker that always has work at hand would never look at the inboxes, at a lane whose owner is blocked, or at the
// bottom of its own deque. This serves all three.
bool pool_core::take_turn(pool_worker& w, closure& out) noexcept {
    auto& own = w.own->deque;
    const bool has_oldest = own.pop(out, true);

    std::array<closure, batch_size> batch;
    // A long deque takes one at a time, or slow tasks would draw in the whole backlog and then run it newest first.
    const auto space = [&] { return std::span(batch).first(own.size() < batch_size ? batch_size : own.room() > 0); };
    lane& suspect = *lanes_[w.suspect];
    if (&suspect != w.own && suspect.deque.size() > 0 && suspect.owner.started.get() == w.suspect_started)
        own.push(std::span(batch).first(suspect.deque.steal(space())));
    w.suspect = (w.suspect + 1) % lanes_.size();
    w.suspect_started = lanes_[w.suspect]->owner.started.get();

    for (std::size_t left = lanes_.size(); left > 0; --left) {
        w.next_inbox = (w.next_inbox + 1) % lanes_.size();
        fifo_queue& inbox = lanes_[w.next_inbox]->inbox;
        if (const std::size_t n = inbox.may_have_more(false) ? inbox.pop_batch(space()) : 0) {
            own.push(std::span(batch).first(n));
            break;
        }
    }
    return has_oldest || own.pop(out, true);
}

// Returns the first of a batch, and leaves the rest in the worker's empty deque, where others can still reach them.
template <class Fetch>
bool pool_core::fetch_batch(pool_worker& w, closure& out, Fetch fetch) noexcept {
    if (!w.own)
        return fetch(std::span(&out, 1)) != 0;
    std::array<closure, batch_size> batch;
    const std::size_t n = fetch(std::span(batch));
    if (n > 0)
        out = batch[0];
    if (n > 1)
        w.own->deque.push(std::span(batch).subspan(1, n - 1));
    return n > 0;
}

bool pool_core::take_posted(pool_worker& w, closure& out, bool linger) noexcept {
    for (std::size_t left = lanes_.size(); left > 0; --left) {
        if (++w.next_inbox >= lanes_.size())
            w.next_inbox = 0;
        fifo_queue& inbox = lanes_[w.next_inbox]->inbox;
        if (inbox.may_have_more(linger) &&
            fetch_batch(w, out, [&](std::span<closure> batch) { return inbox.pop_batch(batch); }))
            return true;
    }
    return false;
}

bool pool_core::steal(pool_worker& w, closure& out) noexcept {
    for (std::size_t i = w.suspect; size_ > 1 && i < w.suspect + size_; ++i) {
        lane& victim = *lanes_[i < size_ ? i : i - size_];
        const std::size_t size = victim.deque.size();
        if (size == 0)
            continue;
        if (size == 1 && !w.insists) {
            // A lone task is usually the next link of a chain, which its owner is about to run. Stealing it would only
            // drag the chain from core to core.
            const std::uint64_t started = victim.owner.started.get();
            relax(64);
            if (victim.owner.started.get() != started)
                continue;
        }
        if (fetch_batch(w, out, [&](std::span<closure> batch) { return victim.deque.steal(batch); }))
            return true;
    }
    return false;
}

bool pool_core::has_work() noexcept {
    return std::any_of(lanes_.begin(), lanes_.end(),
                       [this](const auto& l) { return !l->inbox.empty() || (size_ > 1 && !l->deque.empty()); });
}

} // namespace sluice::detail
