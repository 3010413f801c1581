// Runs the threads of a block as fibres. Each runs until it must wait for others, so a missing
// barrier reads what has not been written yet; every other block runs its threads backwards.
#include "cuda_on_host.h"

#include <csetjmp>
#include <cstdio>
#include <ucontext.h>

Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace standin {
namespace {

constexpr unsigned MAX_THREADS = 1024, WARP = 32, STACK = 64 << 10;

// Opens when every thread of a group that is still alive has arrived.
struct Barrier {
    unsigned alive, arrived, generation;
    int votes, tally;

    void open_if_complete() {
        if (arrived == 0 || arrived < alive) return;
        tally = std::exchange(votes, 0), arrived = 0, generation++;
    }
};

struct Fibre {
    jmp_buf resume;
    Dim3 index;
    bool created, done;
    const Barrier* waits_at;
    unsigned generation;
    // Exchanges alternate between two places, so a fast lane cannot overwrite a value unread.
    uint64_t offered[2];
    unsigned exchanges;
};

Fibre fibres[MAX_THREADS];
Barrier whole_block, warps[MAX_THREADS / WARP];
jmp_buf scheduler;
unsigned current;
const Work* body;

[[noreturn]] void fail(const char* message) {
    std::fprintf(stderr, "stand-in driver: %s\n", message);
    std::abort();
}

// Unlike swapcontext, these jumps make no system call.
void yield() {
    if (!_setjmp(fibres[current].resume)) _longjmp(scheduler, 1);
}

[[noreturn]] void fibre_main() {
    for (;;) {
        (*body)();
        fibres[current].done = true;
        for (Barrier* barrier : {&whole_block, &warps[current / WARP]})
            barrier->alive--, barrier->open_if_complete();
        yield();
    }
}

void resume(unsigned thread) {
    current = thread, threadIdx = fibres[thread].index;
    if (_setjmp(scheduler)) return;
    if (std::exchange(fibres[thread].created, true)) _longjmp(fibres[thread].resume, 1);
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {std::malloc(STACK), 0, STACK};
    makecontext(&context, fibre_main, 0);
    setcontext(&context);
}

int wait_at(Barrier& barrier, bool vote) {
    fibres[current].waits_at = &barrier, fibres[current].generation = barrier.generation;
    barrier.votes += vote, barrier.arrived++;
    barrier.open_if_complete();
    yield();
    return barrier.tally;
}

void run_block(unsigned threads, bool backwards) {
    whole_block = {threads};
    for (unsigned at = 0; at < threads; at++) {
        Fibre& fibre = fibres[at];
        fibre.done = false, fibre.waits_at = nullptr, fibre.exchanges = 0;
        if (at % WARP == 0) warps[at / WARP] = {min(WARP, threads - at)};
    }
    while (whole_block.alive) {
        bool moved = false;
        for (unsigned turn = 0; turn < threads; turn++) {
            const unsigned at = backwards ? threads - 1 - turn : turn;
            const Fibre& fibre = fibres[at];
            if (fibre.done || (fibre.waits_at && fibre.waits_at->generation == fibre.generation))
                continue;
            resume(at), moved = true;
        }
        if (!moved) fail("threads wait at different barriers");
    }
}

} // namespace

unsigned own_lane() {
    return current % WARP;
}

int block_barrier(bool vote) {
    return wait_at(whole_block, vote);
}

uint64_t warp_exchange(uint64_t value, unsigned source_lane) {
    if (warps[current / WARP].alive != WARP) fail("a warp exchanges values with a lane missing");
    const unsigned side = fibres[current].exchanges++ % 2;
    fibres[current].offered[side] = value;
    wait_at(warps[current / WARP], false);
    return fibres[current / WARP * WARP + source_lane].offered[side];
}

void run_grid(Dim3 grid, Dim3 block, const Work& thread) {
    gridDim = grid, blockDim = block, body = &thread;
    const unsigned threads = block.x * block.y * block.z;
    for (unsigned at = 0; at < threads; at++)
        fibres[at].index = {at % block.x, at / block.x % block.y, at / block.x / block.y};
    static bool backwards;
    for (blockIdx.z = 0; blockIdx.z < grid.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++)
                run_block(threads, backwards = !backwards);
}

} // namespace standin
