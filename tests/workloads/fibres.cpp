// Spends its time in a Boost.Context fibre.
#include <boost/context/fiber.hpp>

#include "burn.h"

using boost::context::fiber;

FRAME void leaf()
{
    SPIN();
}

int main()
{
    fiber([](fiber &&caller) {
        FOR_MILLISECONDS(120)
        leaf();
        return std::move(caller);
    }).resume();
}
