#include "pool/local_queues.hpp"

#include <boost/assert.hpp>

#include <bit>

namespace sluice::detail {
namespace {

constexpr std::size_t batch_size = 64;
constexpr std::size_t word_bits = 64;

constexpr std::uint64_t bit_of(std::size_t index) noexcept {
    return std::uint64_t{1} << (index % word_bits);
}

} // namespace

local_queues::local_queues(consumer_signal& consumers, fifo_queue& shared, std::size_t threads)
    : consumers_(consumers), shared_(shared), awake_((threads + word_bits - 1) / word_bits) {}

local_queues::local_queue& local_queues::add(const worker& owner) {
    const std::size_t index = queues_.size();
    awake_[index / word_bits].fetch_or(bit_of(index));
    return *queues_.emplace_back(std::make_unique<local_queue>(consumers_, owner, index));
}

std::uint64_t local_queues::posts() const noexcept {
    std::uint64_t total = 0;
    for (const auto& queue : queues_)
        total += queue->all_posts.get();
    return total;
}

// Tries the queues of the workers that are awake, going round from `first`.
template <class Predicate>
bool local_queues::any_awake(std::size_t first, Predicate matches) noexcept {
    const auto shift = static_cast<int>(first % word_bits);
    for (std::size_t i = 0, word = first / word_bits; i < awake_.size(); ++i, ++word) {
        word = word < awake_.size() ? word : 0;
        for (std::uint64_t bits = std::rotr(awake_[word].load(), shift); bits != 0; bits &= bits - 1) {
            const auto bit = static_cast<std::size_t>(std::countr_zero(bits) + shift) % word_bits;
            if (matches(*queues_[word * word_bits + bit]))
                return true;
        }
    }
    return false;
}

// Returns the first of a batch, and leaves the rest in the worker's deque, where others can still reach them.
template <class Fetch>
bool local_queues::fetch_batch(local_queue* own, closure& out, Fetch fetch) noexcept {
    std::array<closure, batch_size> batch;
    const std::size_t n = fetch(std::span(batch).first(own ? std::min(batch_size, 1 + own->deque.room()) : 1));
    if (n > 0)
        out = batch[0];
    if (n > 1)
        own->deque.push(std::span(batch).subspan(1, n - 1));
    return n > 0;
}

bool local_queues::take_without_deque(worker& w, closure& out) noexcept {
    const bool owes_a_turn = std::exchange(w.owes_a_turn, false);
    return (owes_a_turn && steal(w, nullptr, out)) || shared_.pop(out, !w.posted) || steal(w, nullptr, out);
}

// The worker is still searching, and ends that with a sequentially consistent operation before it posts anything. So
// one who goes to sleep either sees this bit, or is seen to be asleep by those posts.
void local_queues::mark_awake(local_queue& own) noexcept {
    own.awake = true;
    awake_[own.index / word_bits].fetch_or(bit_of(own.index));
}

bool local_queues::take_from_elsewhere(worker& w, local_queue& own, closure& out) noexcept {
    const auto from_shared = [this](std::span<closure> batch) { return shared_.pop_batch(batch); };
    return (shared_.may_have_more(!w.posted) && fetch_batch(&own, out, from_shared)) || steal(w, &own, out);
}

// Each call looks at one worker, and steals from it if it has started nothing since the call before.
bool local_queues::take_from_stalled(local_queue& own, closure& out) noexcept {
    local_queue& watched = *queues_[own.watched];
    const auto from_watched = [&](std::span<closure> batch) { return watched.deque.steal(batch); };
    const bool found = &watched != &own && watched.deque.size() > 0 &&
                       watched.owner.started.get() == own.watched_started && fetch_batch(&own, out, from_watched);
    for (std::size_t left = std::min(queues_.size(), word_bits); left > 0; --left) {
        own.watched = own.watched + 1 < queues_.size() ? own.watched + 1 : 0;
        if (own.watched != own.index && (awake_[own.watched / word_bits].load() & bit_of(own.watched)) != 0)
            break;
    }
    own.watched_started = queues_[own.watched]->owner.started.get();
    return found;
}

bool local_queues::steal(worker& w, local_queue* own, closure& out) noexcept {
    return any_awake(own ? own->index : w.started.get() % queues_.size(), [&](local_queue& victim) {
        const std::size_t size = victim.deque.size();
        if (size == 0)
            return false;
        if (size == 1 && !w.sleep_was_refused) {
            // A lone task is usually the next link of a chain, which its owner is about to run. Stealing it would only
            // drag the chain from core to core.
            const std::uint64_t started = victim.owner.started.get();
            relax(64);
            if (victim.owner.started.get() != started)
                return false;
        }
        return fetch_batch(own, out, [&](std::span<closure> batch) { return victim.deque.steal(batch); });
    });
}

void local_queues::mark_asleep(local_queue& own) noexcept {
    BOOST_ASSERT(own.deque.size() == 0);
    if (std::exchange(own.awake, false))
        awake_[own.index / word_bits].fetch_and(~bit_of(own.index));
}

bool local_queues::empty() noexcept {
    return !any_awake(0, [](local_queue& q) { return !q.deque.empty(); });
}

bool local_queues::pop_any(closure& out) noexcept {
    return any_awake(0, [&](local_queue& q) { return q.deque.pop(out, end::oldest); });
}

} // namespace sluice::detail
