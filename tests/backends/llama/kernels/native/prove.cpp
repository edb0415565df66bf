// prove SEEDS MAX_THREADS NAME...: compares instruction sets with the reference, for each seed.
#include <cstdio>
#include <cstdlib>

#include "kernels.h"

EXPORT const char* first_difference(const InstructionSet* set, uint32_t seed, int max_threads);

int main(int count, char** arguments) {
    for (int i = 3; i < count; i++) {
        const InstructionSet* set = find_instruction_set(arguments[i]);
        const char* difference = set ? "" : "absent";
        for (int seed = 0; seed < atoi(arguments[1]) && !*difference; seed++)
            difference = first_difference(set, seed, atoi(arguments[2]));
        printf("%s: %s\n", arguments[i], *difference ? difference : "agrees");
    }
}
