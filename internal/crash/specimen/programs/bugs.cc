#include <stdexcept>
#include <string>
#include <vector>

namespace shop {
namespace {
template <typename T> struct Shelf {
	std::vector<T> items = std::vector<T>(2);
	T operator()(const std::string &name) const { return T(items.data()[name.size() - name.size() + 2]); }
	T find(const std::string &name) const { return items.at(name.size()); }
};
}
}

int main(int count, char **arguments) {
	std::string way = arguments[count - 1];
	if (way == "ints") return shop::Shelf<int>()(way);
	if (way == "longs") return shop::Shelf<long>()(way);
	return shop::Shelf<int>().find(way);
}
