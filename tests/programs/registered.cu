// Registered memory, and the order in which copies read the host's. With an argument, it does one thing that must
// fault.
#include "check.cuh"

#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <mma.h>
#include <random>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

enum { PAGE = 4096 };

struct Node {
    Node *next;
    int value;
};

__global__ void add_up(const Node *node, int *sum)
{
    for (; node; node = node->next)
        atomicAdd(sum, node->value);
}

__global__ void add_one(unsigned char *bytes, int count, int stride)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        bytes[i * stride]++;
}

__global__ void copy_words(int *to, const int *from)
{
    to[threadIdx.x] = from[threadIdx.x];
}

__global__ void count_threads(int *counters)
{
    atomicAdd(&counters[threadIdx.x % 3], 1);
}

__global__ void double_matrix(float *matrix)
{
    using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, float> tile;
    load_matrix_sync(tile, matrix, 32, mem_row_major);
    for (float &element : tile.x)
        element *= 2;
    store_matrix_sync(matrix, tile, 32, mem_row_major);
}

// The host asks a question in `data`, and says so in `turn`; the kernel answers in the same way.
__global__ void answer(volatile int *turn, int *data, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        while (*turn != 2 * round + 1) {
        }
        __threadfence_system();
        data[1] = 3 * data[0];
        __threadfence_system();
        *turn = 2 * round + 2;
    }
}

// Each round's number goes to `data` and then to `flag`, with no fence. The host acknowledges it.
__global__ void announce(volatile int *data, int *flag, volatile int *acknowledged, int rounds, bool is_atomic)
{
    for (int round = 1; round <= rounds; round++) {
        *data = round;
        if (is_atomic)
            atomicAdd_system(flag, 1);
        else
            *(volatile int *)flag = round;
        while (*acknowledged != round) {
        }
    }
}

// Bytes that change alternate with bytes that do not.
static const unsigned long long STRIPES = 0x0100010001000100;

__global__ void flip(unsigned long long *word, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        atomicExch_system(word, round % 2 ? 0 : STRIPES);
        __threadfence_system();
    }
}

// Each thread stores to one of the even words, far from its neighbours'. The count is a power of two.
__global__ void scatter(unsigned *words, unsigned count)
{
    unsigned place = (blockIdx.x * blockDim.x + threadIdx.x) * 40503 % count;
    words[2 * place] += place;
}

// Every CTA reads all over `from`, whose count is a power of two. Some of them fence between two stores.
__global__ void accumulate(unsigned *to, const unsigned *from, unsigned count, unsigned fence_period)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] += from[i];
    if (blockIdx.x % fence_period == fence_period - 1)
        __threadfence_system();
    to[i] += from[i * 40503 % count];
}

__global__ void count_sms(unsigned *count)
{
    asm("mov.u32 %0, %%nsmid;" : "=r"(*count));
}

static void *map_pages(size_t bytes, int flags, int file = -1, int protection = PROT_READ | PROT_WRITE)
{
    void *pages = mmap(nullptr, bytes, protection, flags, file, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

static int file_of(int first_word)
{
    char name[] = "/tmp/registered-XXXXXX";
    int file = mkstemp(name);
    CHECK(unlink(name) == 0 && write(file, &first_word, 4) == 4 && ftruncate(file, PAGE) == 0);
    return file;
}

static int word_in(int file, int index)
{
    int word = 0;
    CHECK(pread(file, &word, 4, 4 * index) == 4);
    return word;
}

static void pointers_inside_it_work()
{
    static Node in_data = {nullptr, 100};
    Node on_stack = {&in_data, 20}, *on_heap = new Node{&on_stack, 3}, *on_device;
    int sum = 0;
    for (Node *node : {&in_data, &on_stack, on_heap})
        OK(cudaHostRegister(node, sizeof *node, cudaHostRegisterDefault));
    OK(cudaHostRegister(&sum, sizeof sum, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&on_device, on_heap, 0));
    CHECK(on_device == on_heap);
    add_up<<<1, 2>>>(on_heap, &sum);
    OK(cudaDeviceSynchronize());
    CHECK(sum == 246);
    for (void *start : {(void *)&in_data, (void *)&on_stack, (void *)on_heap, (void *)&sum})
        OK(cudaHostUnregister(start));
    delete on_heap;
}

static void random_work_matches_the_host()
{
    enum { BYTES = 3 * PAGE, PIECES = 6 };
    std::mt19937 random(5);
    std::vector<unsigned char> memory(BYTES), expected(BYTES);
    size_t edges[PIECES + 1] = {1, 30, 100, 4000, 4200, 9001, BYTES - 1};
    for (int i = 0; i < PIECES; i++)
        OK(cudaHostRegister(&memory[edges[i]], edges[i + 1] - edges[i], 0));
    for (int step = 0; step < 150; step++) {
        size_t piece = random() % PIECES, other = (piece + 1 + random() % (PIECES - 1)) % PIECES;
        size_t start = edges[piece] + random() % (edges[piece + 1] - edges[piece]);
        size_t bytes = 1 + random() % (edges[piece + 1] - start), stride = 1 + random() % 3;
        size_t count = (bytes + stride - 1) / stride;
        unsigned char value = random();
        switch (random() % 4) {
        case 0:
            add_one<<<(count + 63) / 64, 64>>>(&memory[start], count, stride);
            for (size_t i = 0; i < count; i++)
                expected[start + i * stride]++;
            break;
        case 1:
            OK(cudaMemset2DAsync(&memory[start], stride, value, 1, count));
            for (size_t i = 0; i < count; i++)
                expected[start + i * stride] = value;
            break;
        case 2:
            bytes = std::min(bytes, edges[other + 1] - edges[other]);
            OK(cudaMemcpyAsync(&memory[start], &memory[edges[other]], bytes, cudaMemcpyDefault));
            memcpy(&expected[start], &expected[edges[other]], bytes);
            break;
        default: OK(cudaDeviceSynchronize()); memory[start] = expected[start] = value;
        }
    }
    for (int i = 0; i < PIECES; i++)
        OK(cudaHostUnregister(&memory[edges[i]]));
    CHECK(memory == expected);
}

static void neighbours_lose_no_write()
{
    alignas(64) static struct {
        std::atomic<long> before;
        int counters[3];
        std::atomic<int> after;
    } line;
    std::atomic<bool> is_over(false);
    long increments = 0;
    std::thread neighbour([&] {
        for (; !is_over; increments++)
            line.before++, line.after++;
    });
    for (int round = 0; round < 10; round++) {
        OK(cudaHostRegister(line.counters, sizeof line.counters, 0));
        count_threads<<<8, 96>>>(line.counters);
        OK(cudaHostUnregister(line.counters));
    }
    is_over = true;
    neighbour.join();
    CHECK(line.before == increments && line.after == (int)increments);
    CHECK(line.counters[0] == 2560 && line.counters[1] == 2560 && line.counters[2] == 2560);
}

static void mappings_stay_what_they_were()
{
    int file = file_of(7), status = 1;
    int *shared = (int *)map_pages(PAGE, MAP_SHARED, file), *own = (int *)map_pages(PAGE, MAP_PRIVATE, file);
    int *constant = (int *)map_pages(PAGE, MAP_SHARED, file, PROT_READ);
    FAILS(cudaHostRegister(constant, PAGE, 0), cudaErrorInvalidValue);
    OK(cudaHostRegister(constant, PAGE, cudaHostRegisterReadOnly));
    OK(cudaHostRegister(shared, PAGE, 0));
    OK(cudaHostRegister(own, PAGE, 0));
    FAILS(cudaMemset(constant, 0, 4), cudaErrorInvalidValue);
    FAILS(cudaMemcpy(constant, own, 4, cudaMemcpyDefault), cudaErrorInvalidValue);
    copy_words<<<1, 1>>>(shared + 1, constant);
    copy_words<<<1, 1>>>(own + 2, constant + 1);
    OK(cudaDeviceSynchronize());
    CHECK(word_in(file, 1) == 7 && own[2] == 7 && word_in(file, 2) == 0);
    if (fork() == 0) {
        shared[3] = own[2] + 1;
        own[2] = 0;
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    own[5] = 9;
    copy_words<<<1, 1>>>(own + 3, shared + 3);
    copy_words<<<1, 1>>>(own + 4, own + 5);
    OK(cudaDeviceSynchronize());
    CHECK(own[2] == 7 && own[3] == 8 && own[4] == 9);
    for (int *pages : {shared, own, constant})
        OK(cudaHostUnregister(pages));
}

static void matrices_leave_the_gaps_between_their_rows()
{
    alignas(32) static float matrix[16][32];
    for (int i = 0; i < 16 * 32; i++)
        matrix[i / 32][i % 32] = i;
    OK(cudaHostRegister(matrix, sizeof matrix, 0));
    double_matrix<<<1, 32>>>(matrix[0]);
    OK(cudaHostUnregister(matrix));
    for (int i = 0; i < 16 * 32; i++)
        CHECK(matrix[i / 32][i % 32] == (i % 32 < 16 ? 2 * i : i));
}

// The turn is in registered memory once, and in pinned memory once.
static void a_running_kernel_talks_with_the_host()
{
    enum { ROUNDS = 2 };
    static int words[2 * PAGE];
    int *pinned, *data = &words[PAGE];
    OK(cudaMallocHost(&pinned, 4));
    OK(cudaHostRegister(words, sizeof words, 0));
    for (int *turn : {words, pinned}) {
        *turn = 0;
        answer<<<1, 1>>>(turn, data, ROUNDS);
        for (int round = 0; round < ROUNDS; round++) {
            data[0] = round + (turn == pinned ? 50 : 10);
            __atomic_store_n(turn, 2 * round + 1, __ATOMIC_RELEASE);
            while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) != 2 * round + 2)
                std::this_thread::yield();
            CHECK(data[1] == 3 * data[0]);
        }
        OK(cudaDeviceSynchronize());
    }
    OK(cudaHostUnregister(words));
    OK(cudaFreeHost(pinned));
}

static void a_flag_in_pinned_memory_follows_its_data(bool is_atomic)
{
    enum { ROUNDS = 5 };
    static int data;
    int *flags;
    OK(cudaMallocHost(&flags, 8));
    OK(cudaHostRegister(&data, sizeof data, 0));
    data = flags[0] = flags[1] = 0;
    announce<<<1, 1>>>(&data, &flags[0], &flags[1], ROUNDS, is_atomic);
    for (int round = 1; round <= ROUNDS; round++) {
        while (__atomic_load_n(&flags[0], __ATOMIC_ACQUIRE) != round)
            std::this_thread::yield();
        CHECK(data == round);
        __atomic_store_n(&flags[1], round, __ATOMIC_RELEASE);
    }
    OK(cudaHostUnregister(&data));
    OK(cudaFreeHost(flags));
}

static void atomics_arrive_whole()
{
    static unsigned long long word;
    std::atomic<bool> is_over(false);
    bool was_torn = false;
    std::thread watcher([&] {
        while (!is_over) {
            unsigned long long seen = __atomic_load_n(&word, __ATOMIC_RELAXED);
            was_torn |= seen != 0 && seen != STRIPES;
        }
    });
    OK(cudaHostRegister(&word, sizeof word, 0));
    flip<<<1, 1>>>(&word, 1001);
    OK(cudaHostUnregister(&word));
    is_over = true;
    watcher.join();
    CHECK(!was_torn && word == STRIPES);
}

// The host counts in the odd words meanwhile. There are more pieces than one system call takes.
static void scattered_writes_leave_the_gaps()
{
    enum { COUNT = 1 << 15 };
    std::vector<unsigned> words(2 * COUNT), packed(COUNT);
    std::atomic<bool> is_over(false);
    unsigned laps = 0, *on_device;
    std::thread neighbour([&] {
        for (; !is_over; laps++)
            for (unsigned i = 0; i < COUNT; i++)
                ((volatile unsigned *)words.data())[2 * i + 1] += 1;
    });
    OK(cudaMalloc(&on_device, 4 * COUNT));
    OK(cudaHostRegister(words.data(), 8 * COUNT, 0));
    scatter<<<COUNT / 256, 256>>>(words.data(), COUNT);
    OK(cudaMemcpy2DAsync(on_device, 4, words.data(), 8, 4, COUNT, cudaMemcpyDefault));
    OK(cudaMemset2DAsync(words.data(), 8, 1, 4, COUNT));
    OK(cudaMemcpy2DAsync(words.data(), 8, on_device, 4, 4, COUNT, cudaMemcpyDefault));
    scatter<<<COUNT / 256, 256>>>(words.data(), COUNT);
    OK(cudaMemcpy(packed.data(), on_device, 4 * COUNT, cudaMemcpyDefault));
    OK(cudaHostUnregister(words.data()));
    is_over = true;
    neighbour.join();
    for (unsigned i = 0; i < COUNT; i++)
        CHECK(packed[i] == i && words[2 * i] == 2 * i && words[2 * i + 1] == laps);
    OK(cudaFree(on_device));
}

// The host changes both arrays between launches, in which several of the simulator's threads fetch the same pages.
static void whole_pages_go_both_ways()
{
    enum { COUNT = 1 << 16, CTAS = COUNT / 256 };
    std::mt19937 random(6);
    std::vector<unsigned> from(COUNT), to(COUNT), expected(COUNT);
    OK(cudaHostRegister(from.data(), 4 * COUNT, 0));
    OK(cudaHostRegister(to.data(), 4 * COUNT, 0));
    for (unsigned fence_period : {CTAS + 1, 50, CTAS + 1}) {
        for (int change = 0; change < 100; change++) {
            unsigned place = random() % COUNT;
            from[random() % COUNT] = random();
            to[place] = expected[place] = random();
        }
        accumulate<<<CTAS, 256>>>(to.data(), from.data(), COUNT, fence_period);
        for (unsigned i = 0; i < COUNT; i++)
            expected[i] += from[i] + from[i * 40503 % COUNT];
        OK(cudaDeviceSynchronize());
        CHECK(to == expected);
    }
    OK(cudaHostUnregister(from.data()));
    OK(cudaHostUnregister(to.data()));
}

// A card has pinned the pages, and so takes no notice of mprotect.
static void protected_pages_are_still_written()
{
    enum { COUNT = 3 * PAGE / 8 };
    unsigned *words = (unsigned *)map_pages(3 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS);
    OK(cudaHostRegister(words, 3 * PAGE, 0));
    CHECK(mprotect(words + PAGE / 4, PAGE, PROT_READ) == 0);
    OK(cudaMemset2D(words + 1, 8, 1, 4, COUNT));
    OK(cudaHostUnregister(words));
    for (unsigned i = 0; i < COUNT; i++)
        CHECK(words[2 * i] == 0 && words[2 * i + 1] == 0x01010101);
}

// Small ranges and large ones are checked in different ways.
static void every_page_must_be_usable(size_t bytes)
{
    char *start = (char *)map_pages(bytes, MAP_PRIVATE | MAP_ANONYMOUS), *last = start + bytes - PAGE;
    CHECK(mprotect(last, PAGE, PROT_READ) == 0);
    FAILS(cudaHostRegister(start + 1, bytes - PAGE, 0), cudaErrorInvalidValue);
    OK(cudaHostRegister(start + 1, bytes - PAGE, cudaHostRegisterReadOnly));
    OK(cudaHostUnregister(start + 1));
    CHECK(mprotect(last, PAGE, PROT_NONE) == 0);
    FAILS(cudaHostRegister(start + 1, bytes - PAGE, cudaHostRegisterReadOnly), cudaErrorInvalidValue);
    OK(cudaHostRegister(start + 1, bytes - PAGE - 1, 0));
    OK(cudaHostUnregister(start + 1));
    CHECK(munmap(start, bytes) == 0);
    FAILS(cudaHostRegister(start, bytes, 0), cudaErrorInvalidValue);
}

// Holds a stream back until it is opened, and then sets a buffer to sevens.
struct Gate {
    std::atomic<bool> is_open{false};
    int *buffer = nullptr;
    size_t count = 0;

    void close(cudaStream_t stream)
    {
        OK(cudaLaunchHostFunc(
            stream,
            [](void *self) {
                Gate *gate = (Gate *)self;
                while (!gate->is_open)
                    std::this_thread::yield();
                std::fill_n(gate->buffer, gate->count, 7);
            },
            this));
    }
};

static int last_word(const int *on_device, size_t count)
{
    int word = 0;
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(&word, on_device + count - 1, 4, cudaMemcpyDeviceToHost));
    return word;
}

static cudaError_t copy_in_batch(int *to, const int *from, size_t count, int order, cudaStream_t stream,
                                 size_t first = 0)
{
    cudaMemcpyAttributes attributes = {(cudaMemcpySrcAccessOrder)order};
    void *target = to;
    const void *source = from;
    size_t bytes = 4 * count;
#if CUDART_VERSION >= 13000
    return cudaMemcpyBatchAsync(&target, &source, &bytes, 1, &attributes, &first, 1, stream);
#else
    return cudaMemcpyBatchAsync(&target, (void **)&source, &bytes, 1, &attributes, &first, 1, nullptr, stream);
#endif
}

static void copies_read_when_they_should(size_t count)
{
    std::vector<int> pageable(count), registered(count);
    int *on_device, *pinned;
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    OK(cudaMalloc(&on_device, 4 * count));
    OK(cudaMallocHost(&pinned, 4 * count));
    OK(cudaHostRegister(registered.data(), 4 * count, 0));
    for (int *source : {pageable.data(), registered.data(), pinned})
        for (int order : {cudaMemcpySrcAccessOrderStream, cudaMemcpySrcAccessOrderDuringApiCall}) {
            Gate gate{{false}, source, count};
            std::fill_n(source, count, 1);
            gate.close(stream);
            OK(copy_in_batch(on_device, source, count, order, stream));
            gate.is_open = true;
            CHECK(last_word(on_device, count) == (order == cudaMemcpySrcAccessOrderStream ? 7 : 1));
        }
    FAILS(copy_in_batch(on_device, pinned, count, cudaMemcpySrcAccessOrderInvalid, stream), cudaErrorInvalidValue);
    FAILS(copy_in_batch(on_device, pinned, count, cudaMemcpySrcAccessOrderAny, stream, 1), cudaErrorInvalidValue);

    // A blocking copy waits for the stream before it reads even pageable memory.
    Gate open{{true}, pageable.data(), count};
    std::fill_n(pageable.data(), count, 1);
    open.close(nullptr);
    OK(cudaMemcpy(on_device, pageable.data(), 4 * count, cudaMemcpyHostToDevice));
    CHECK(last_word(on_device, count) == 7);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMemcpyAsync(on_device, registered.data(), 4 * count, cudaMemcpyDefault, stream));
    OK(cudaMemcpyAsync(registered.data(), pageable.data(), 4 * count, cudaMemcpyDefault, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    registered.back() = 5;
    pageable.back() = 6;
    OK(cudaGraphLaunch(executable, stream));
    CHECK(last_word(on_device, count) == 5 && registered.back() == 6);
    OK(cudaHostUnregister(registered.data()));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(on_device));
}

// The stream is held back until the call has returned.
static void a_small_pitched_copy_does_not_wait()
{
    int from[2][3][4], to[2][2][3], *on_device;
    for (int i = 0; i < 24; i++)
        from[i / 12][i / 4 % 3][i % 4] = i;
    OK(cudaMalloc(&on_device, sizeof to));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(from, sizeof from[0][0], 4, 3);
    copy.dstPtr = make_cudaPitchedPtr(on_device, sizeof to[0][0], 3, 2);
    copy.extent = make_cudaExtent(sizeof to[0][0], 2, 2);
    copy.kind = cudaMemcpyHostToDevice;
    Gate gate;
    gate.close(nullptr);
    OK(cudaMemcpy3DAsync(&copy));
    memset(from, 0, sizeof from);
    gate.is_open = true;
    OK(cudaMemcpy(to, on_device, sizeof to, cudaMemcpyDeviceToHost));
    for (int i = 0; i < 12; i++)
        CHECK(to[i / 6][i / 3 % 2][i % 3] == i / 6 * 12 + i / 3 % 2 * 4 + i % 3);
    OK(cudaFree(on_device));
}

// For a replay on other hardware: one launch leaves the number of SMs in pinned memory, and one in registered memory
// that starts at an odd address and is mostly untouched.
static void leave_the_hardware_in_host_memory()
{
    enum { BYTES = 8 << 20 };
    char *pages = (char *)map_pages(BYTES, MAP_PRIVATE | MAP_ANONYMOUS);
    unsigned *pinned;
    OK(cudaMallocHost(&pinned, 4));
    OK(cudaHostRegister(pages + 3, BYTES - 3, 0));
    for (unsigned *count : {pinned, (unsigned *)(pages + BYTES / 2)}) {
        count_sms<<<1, 1>>>(count);
        OK(cudaDeviceSynchronize());
    }
}

static void must_fault(const char *how)
{
    int *words = (int *)map_pages(2 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS);
    OK(cudaHostRegister(words, PAGE, strcmp(how, "beyond") ? cudaHostRegisterReadOnly : 0));
    if (strcmp(how, "atomic") == 0)
        count_threads<<<1, 1>>>(words);
    else
        copy_words<<<1, 32>>>(strcmp(how, "beyond") ? words : words + PAGE / 4, words);
    CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress && words[0] == 0);
}

int main(int argument_count, char **arguments)
{
    if (argument_count > 1 && strcmp(arguments[1], "list") == 0) {
        pointers_inside_it_work();
    } else if (argument_count > 1 && strcmp(arguments[1], "hardware") == 0) {
        leave_the_hardware_in_host_memory();
    } else if (argument_count > 1) {
        must_fault(arguments[1]);
    } else {
        pointers_inside_it_work();
        random_work_matches_the_host();
        mappings_stay_what_they_were();
        matrices_leave_the_gaps_between_their_rows();
        neighbours_lose_no_write();
        a_running_kernel_talks_with_the_host();
        a_flag_in_pinned_memory_follows_its_data(false);
        a_flag_in_pinned_memory_follows_its_data(true);
        atomics_arrive_whole();
        scattered_writes_leave_the_gaps();
        whole_pages_go_both_ways();
        protected_pages_are_still_written();
        every_page_must_be_usable(2 * PAGE);
        every_page_must_be_usable(8 << 20);
        a_small_pitched_copy_does_not_wait();
        copies_read_when_they_should(3);
        copies_read_when_they_should(100000);
    }
    puts("PASS");
}
