// Here the compiler is the workload: this takes it a few seconds, with deep and varied stacks.

#include <bits/stdc++.h>

std::vector<std::string> words_in(const std::string &text)
{
    static const std::regex word("[a-z]+");
    return {std::sregex_token_iterator(text.begin(), text.end(), word), {}};
}
