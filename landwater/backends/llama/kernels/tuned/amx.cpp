// AMX sums a group's products for 16 tokens and 16 rows in one instruction. The scales are then
// applied with AVX-512, while the tiles work on the groups that follow.
#include "vnni_dot.h"

#include "amx_tiles.h"

namespace {

constexpr int MIN_TOKENS = 6;  // With fewer, VNNI has less to do.

// It reads the tokens as they were prepared for VNNI, but takes its weights signed.
template <class Vnni, int GROUP, bool HAS_OFFSET>
struct TileGroups : Vnni {
    using Input = typename Vnni::Input;
    static constexpr int TOKENS = 16, BLOCKS = Vnni::CHUNK / BLOCK;
    struct alignas(64) Line : Input {};

    static int ticks(int vectors, int tokens) {
        return vectors * ceil_div(tokens, TOKENS) * BLOCKS;
    }

    // Two sets of three tiles take turns: the sums, the tokens and the weights.
    static void configure() {
        TileConfiguration configuration;
        for (int set : {0, 3}) {
            configuration.rows[set] = configuration.rows[set + 1] = TOKENS;
            configuration.rows[set + 2] = GROUP / 4;
            configuration.row_bytes[set] = configuration.row_bytes[set + 2] = 64;
            configuration.row_bytes[set + 1] = GROUP;
        }
        configure_tiles(configuration);
    }

    template <int T>
    NOINLINE static void multiply_some(const typename Vnni::Panel& panel, int columns,
                                       const Line (*lines)[TOKENS], int count, TileSums* sums,
                                       Prefetch& shared) {
        Prefetch prefetch = shared;
        const int groups = columns / GROUP;
        Ints dots[4][TOKENS];
        for (int v = 0; v < TILE_VECTORS; v++) {
            auto begin = [&](auto set, int g) INLINE {
                constexpr int SET = decltype(set)::VALUE;
                if (g >= groups) return;
                load_tile<SET + 1>(
                    lines[g / Vnni::PER_BLOCK]->integers + g % Vnni::PER_BLOCK * GROUP,
                    sizeof(Line));
                load_tile<SET + 2>(&panel[0][g].steps[0][v], sizeof panel[0][g].steps[0]);
                multiply_tiles<SET, SET + 1, SET + 2>();
            };
            Floats totals[T];
            EACH(t, T) totals[t] = sums[t < count ? t : 0][v];
            auto add = [&](int g) INLINE {
                if (g < 0 || g >= groups) return;
                const Line* x = lines[g / Vnni::PER_BLOCK];
                const Floats scale = panel[0][g].scaling[0][v],
                             offset = panel[0][g].scaling[HAS_OFFSET][v];
                EACH(t, T) {
                    totals[t] = fused(to_floats(dots[g % 4][t]), scale * read<float>(x[t].numbers),
                                      totals[t]);
                    if constexpr (HAS_OFFSET)
                        totals[t] = fused(
                            offset,
                            splat(read<float>(x[t].numbers + Vnni::TOTAL + g % Vnni::PER_BLOCK)),
                            totals[t]);
                }
                if (g % Vnni::PER_BLOCK == 0) prefetch.tick();
            };
            auto turn = [&](auto set, int g) INLINE {
                if (g < groups) store_tile<decltype(set)::VALUE>(dots[g % 4], sizeof(Ints));
                begin(set, g + 2);
                add(g - 1);
            };
            begin(Count<0>{}, 0), begin(Count<3>{}, 1);
            for (int g = 0; g <= groups; g += 2) turn(Count<0>{}, g), turn(Count<3>{}, g + 1);
            EACH(t, T)
                if (t < count) sums[t][v] = totals[t];
        }
        shared.address = prefetch.address;
    }

    // A tile's rows must be evenly spaced, which an expert's tokens are not, so they are copied.
    static void add(const typename Vnni::Panel& panel, int, int columns, const Token* tokens,
                    int count, size_t offset, TileSums* sums, Prefetch& prefetch) {
        Line lines[BLOCKS][TOKENS];
        for (int t = 0; t < TOKENS; t++) {
            auto* inputs = (const Input*)(tokens[t < count ? t : 0].input + offset);
            for (int b = 0; b < columns / BLOCK; b++)
                memcpy((void*)&lines[b][t], inputs + b, sizeof(Input));
        }
        with_count<TOKENS / 4>(ceil_div(count, 4), [&](auto n) INLINE {
            multiply_some<4 * decltype(n)::VALUE>(panel, columns, lines, count, sums, prefetch);
        });
    }
};

template <host::Type TYPE>
struct WithTiles {
    static constexpr Layout LAYOUT = layout_of(TYPE);
    using Vnni = Quantized<TYPE, VnniDot>;
    using Tiles = Quantized<TYPE, VnniDot, 0,
                            TileGroups<typename Vnni::Multiplier, LAYOUT.group, LAYOUT.has_offset>>;

    static void multiply(const Tile& tile, const Tile& next, char* scratch) {
        if (tile.token_count < MIN_TOKENS) return multiply_tile<Vnni>(tile, next, scratch);
        Tiles::configure();
        multiply_tile<Tiles>(tile, next, scratch);
        release_tiles();
    }

    static constexpr ProductKernel KERNEL = kernel_of<Vnni>(multiply);
};

}  // namespace

const InstructionSet AMX = instruction_set<WithTiles>();
