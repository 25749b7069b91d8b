// Work for a compiler, which grows with -DTYPES.
#include <utility>
#include <vector>

template <int N> struct Item {
    long key;
    char tag[N + 1];
};

template <int N> long use(long seed) {
    std::vector<Item<N>> items(static_cast<unsigned long>(seed));
    items.insert(items.begin(), Item<N>{seed, {}});
    return items.back().key;
}

template <int... N> long use_all(long seed, std::integer_sequence<int, N...>) {
    return (use<N>(seed) + ...);
}

long entry(long seed) { return use_all(seed, std::make_integer_sequence<int, TYPES>()); }
