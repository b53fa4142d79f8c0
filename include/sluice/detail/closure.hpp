#pragma once

#include <sluice/concepts.hpp>
#include <sluice/detail/recycler.hpp>

#include <cstdint>
#include <cstring>
#include <memory>

namespace sluice::detail {

struct closure;

struct closure_ops {
    void (*run)(closure&);           // calls the callable and frees it, even if it throws
    void (*drop)(closure&) noexcept; // frees it uncalled
    bool is_job;                     // the storage holds a counted job*
    bool has_spare_word;             // the last eight bytes of the storage are unused
    bool has_priority = false;       // the eight before those hold the task's priority
};

// A callable with its type erased, as the queues hold it. It is always moved by copying its bytes, so no user code
// runs under a queue's lock: a callable with a move constructor or destructor of its own stays in a recycled block.
struct closure {
    static constexpr std::size_t capacity = 40;
    static constexpr std::size_t spare_word = capacity - 8;
    static constexpr std::size_t priority_word = spare_word - 8;

    template <class T>
    T& as() noexcept {
        return *std::launder(reinterpret_cast<T*>(storage));
    }

    alignas(void*) unsigned char storage[capacity];
    const closure_ops* ops;
};

// Whether copying an F's bytes, and forgetting the original, moves it. Specialised for types known to allow that.
template <class F>
inline constexpr bool moves_as_bytes = (std::is_trivially_move_constructible_v<F> &&
                                        std::is_trivially_destructible_v<F>);

template <class F>
inline constexpr bool fits_inline = moves_as_bytes<F> && sizeof(F) <= closure::capacity && alignof(F) <= alignof(void*);

struct destroy_in_place {
    void operator()(auto* object) const noexcept { std::destroy_at(object); }
};

template <class F>
inline constexpr closure_ops inline_ops{[](closure& c) {
                                            const std::unique_ptr<F, destroy_in_place> callable(&c.as<F>());
                                            static_cast<void>(detail::call(*callable));
                                        },
                                        [](closure& c) noexcept { std::destroy_at(&c.as<F>()); }, false,
                                        sizeof(F) <= closure::spare_word};

template <class F>
struct box : recycled {
    template <class G>
    box(std::in_place_t, G&& g) : callable(std::forward<G>(g)) {}
    F callable;
};

template <class F>
inline constexpr closure_ops boxed_ops{[](closure& c) {
                                           const std::unique_ptr<box<F>> owner(c.as<box<F>*>());
                                           static_cast<void>(detail::call(owner->callable));
                                       },
                                       [](closure& c) noexcept { delete c.as<box<F>*>(); }, false, true};

// Stores `f` in no more than the first `Room` bytes.
template <std::size_t Room = closure::capacity, class F>
void emplace(closure& c, F&& f) {
    using stored = std::decay_t<F>;
    if constexpr (fits_inline<stored> && sizeof(stored) <= Room) {
        ::new (static_cast<void*>(c.storage)) stored(std::forward<F>(f));
        c.ops = &inline_ops<stored>;
    } else {
        ::new (static_cast<void*>(c.storage)) box<stored>*(new box<stored>(std::in_place, std::forward<F>(f)));
        c.ops = &boxed_ops<stored>;
    }
}

template <const closure_ops& Ops>
inline constexpr closure_ops ops_with_priority{Ops.run, Ops.drop, false, true, true};

template <class F>
void emplace_with_priority(closure& c, F&& f, std::int64_t priority) {
    using stored = std::decay_t<F>;
    emplace<closure::priority_word>(c, std::forward<F>(f));
    std::memcpy(c.storage + closure::priority_word, &priority, sizeof priority);
    if constexpr (fits_inline<stored> && sizeof(stored) <= closure::priority_word)
        c.ops = &ops_with_priority<inline_ops<stored>>;
    else
        c.ops = &ops_with_priority<boxed_ops<stored>>;
}

} // namespace sluice::detail
