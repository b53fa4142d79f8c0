#include "pool/pool_core.hpp"

#include <sluice/submit.hpp>

namespace sluice::detail {

void make_helpable(engine& pool, job& j) noexcept {
    j.set_home(static_cast<pool_core&>(pool).tasks());
}

} // namespace sluice::detail
