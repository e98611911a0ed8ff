// Answers made-up requests for 5 ms in every 20.
#include <algorithm>
#include <chrono>
#include <regex>
#include <thread>

static std::string answer(unsigned id)
{
    static const std::regex number("\\d+");
    std::vector<std::string> names;
    for (unsigned i = 0; i < 30; i++)
        names.push_back("item " + std::to_string((id * 31 + i * 7) % 97));
    std::sort(names.begin(), names.end());
    std::string text;
    for (const std::string &name : names)
        text += std::regex_replace(name, number, "price") + ",";
    return text;
}

int main()
{
    using namespace std::chrono;
    for (unsigned id = 0;; std::this_thread::sleep_for(15ms))
        for (auto end = steady_clock::now() + 5ms; steady_clock::now() < end;)
            answer(id++);
}
