// A compiler with bugs: `faulty BUG MODULE` meets the named one, with figures from the module.
#include <cassert>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace backend {
template <typename T> struct Emitter {
    std::vector<T> emit(size_t size) const {
        assert(size == 0);
        return {};
    }
};
}

int main(int, char **args) {
    std::string bug = args[1];
    size_t size = std::filesystem::file_size(args[2]);
    if (bug == "assert-method") backend::Emitter<int>().emit(size);
    if (bug == "throw-range") return std::vector<int>(size / 8).at(size);
    if (bug == "throw-type") throw std::runtime_error("no type for id " + std::to_string(size) + " in " + args[2]);
}
