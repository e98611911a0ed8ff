// Inlined C++ functions of each kind that gets its name in a different way.
#include "burn.h"

#define INLINED __attribute__((always_inline))

namespace shop
{

template <typename Item> struct Widget {
    Item total;

    template <typename Action> INLINED void each(Action action)
    {
        for (Item item = 0; item < total; item++)
            action(item);
    }

    Item run(int rounds);
};

namespace
{

struct Gear {
    INLINED void turn()
    {
        SPIN();
    }
};

} // namespace

template <typename Item> __attribute__((noinline)) Item Widget<Item>::run(int rounds)
{
    FOR_MILLISECONDS(rounds)
    each([](Item) INLINED { Gear().turn(); });
    return total;
}

} // namespace shop

int main(int count, char **)
{
    shop::Widget<int> small{count};
    shop::Widget<long> large{count};
    return small.run(150) != large.run(count - 1);
}
