// Work for a compiler: the standard library, as programs use it. -DKINDS makes more of it.
#include <algorithm>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

template <int Kind> struct Word {
    std::string text;
    long count;
};

template <int Kind> void tally(const std::string &text) {
    std::unordered_map<std::string, Word<Kind>> words;
    std::istringstream stream(text);
    for (std::string word; stream >> word;)
        words.try_emplace(word, Word<Kind>{word, 0}).first->second.count++;
    std::vector<Word<Kind>> sorted;
    for (const auto &[key, word] : words)
        sorted.push_back(word);
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto &left, const auto &right) { return left.count > right.count; });
    std::cout << sorted.front().text << '\n';
    if constexpr (Kind > 1)
        tally<Kind - 1>(text);
}

int main(int, char **words) { tally<KINDS>(std::regex_replace(words[1], std::regex("\\W+"), " ")); }
