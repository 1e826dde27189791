// Memory that a program maps by itself, and what the driver says of pointers, against cuda.h.
#include "check.cuh"

#include <cuda.h>
#include <random>
#include <set>
#include <vector>

#define DONE(call) CHECK((call) == CUDA_SUCCESS)
#define GIVES(call, error) CHECK((call) == (error))

static const size_t PAGE = 2 << 20;
static const CUmemAllocationProp properties = {
    CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

__global__ void increment(unsigned *to, const unsigned *from)
{
    *to = *from + 1;
}

static void allow(CUdeviceptr start, size_t bytes, CUmemAccess_flags rights)
{
    CUmemAccessDesc access = {properties.location, rights};
    DONE(cuMemSetAccess(start, bytes, &access, 1));
}

template <typename T> static T attribute(CUpointer_attribute which, CUdeviceptr pointer)
{
    T value = 0;
    DONE(cuPointerGetAttribute(&value, which, pointer));
    return value;
}

static size_t free_bytes()
{
    size_t bytes = 0;
    DONE(cuMemGetInfo(&bytes, nullptr));
    return bytes;
}

// Three mappings, of one, two and three pages of one allocation, gain and lose access at random.
static void mappings_of_one_allocation_show_the_same_words()
{
    enum { MAPPINGS = 3 };
    const CUmemAccess_flags choices[] = {CU_MEM_ACCESS_FLAGS_PROT_NONE, CU_MEM_ACCESS_FLAGS_PROT_READ,
                                         CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    std::mt19937 random(11);
    size_t free_before = free_bytes();
    CUdeviceptr starts[MAPPINGS];
    CUmemAccess_flags rights[MAPPINGS] = {};
    CUmemGenericAllocationHandle backing;
    unsigned expected[MAPPINGS] = {}, word = 0;
    DONE(cuMemCreate(&backing, MAPPINGS * PAGE, &properties, 0));
    for (size_t i = 0; i < MAPPINGS; i++) {
        DONE(cuMemAddressReserve(&starts[i], (i + 1) * PAGE, 0, 0, 0));
        DONE(cuMemMap(starts[i], (i + 1) * PAGE, 0, backing, 0));
    }
    allow(starts[2], 3 * PAGE, rights[2] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    DONE(cuMemsetD8(starts[2], 0, 3 * PAGE));
    for (unsigned step = 1; step < 200; step++) {
        size_t i = random() % MAPPINGS, page = random() % (i + 1);
        CUdeviceptr place = starts[i] + page * PAGE + 4096;
        if (random() % 2)
            allow(starts[i], (i + 1) * PAGE, rights[i] = choices[random() % 3]);
        GIVES(cuMemcpyDtoH(&word, place, 4), rights[i] ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
        CHECK(!rights[i] || word == expected[page]);
        bool is_writable = rights[i] == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        GIVES(cuMemsetD32(place, step, 1), is_writable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
        if (is_writable) {
            increment<<<1, 1>>>((unsigned *)place, (unsigned *)place);
            expected[page] = step + 1;
        }
        CHECK(free_bytes() == free_before - MAPPINGS * PAGE);
    }
    DONE(cuMemRelease(backing));
    for (size_t i = 0; i < MAPPINGS; i++) {
        DONE(cuMemUnmap(starts[i], (i + 1) * PAGE));
        DONE(cuMemAddressFree(starts[i], (i + 1) * PAGE));
    }
    CHECK(free_bytes() == free_before);
}

// The last kernel reads through a read-only mapping what it has written through another.
static void pointers_tell_of_their_mappings()
{
    CUdeviceptr start, base;
    CUmemGenericAllocationHandle backing;
    size_t bytes = 0;
    unsigned word = 0;
    DONE(cuMemAddressReserve(&start, 4 * PAGE, 0, 0, 0));
    DONE(cuMemCreate(&backing, PAGE, &properties, 0));
    for (size_t page : {1, 2}) {
        DONE(cuMemMap(start + page * PAGE, PAGE, 0, backing, 0));
        allow(start + page * PAGE, PAGE,
              page == 1 ? CU_MEM_ACCESS_FLAGS_PROT_READ : CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    CUdeviceptr inside = start + PAGE + 8;
    CHECK(!attribute<bool>(CU_POINTER_ATTRIBUTE_MAPPED, start) &&
          attribute<unsigned>(CU_POINTER_ATTRIBUTE_MAPPED, inside));
    CHECK(attribute<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, inside) == start);
    CHECK(attribute<CUdeviceptr>(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, inside) == start + PAGE);
    CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, inside) == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ);
    CHECK(attribute<uint64_t>(CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, inside) ==
          attribute<uint64_t>(CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, inside + PAGE));
    DONE(cuMemGetAddressRange(&base, &bytes, inside));
    CHECK(base == start + PAGE && bytes == PAGE);
    GIVES(cuMemGetAddressRange(&base, &bytes, start), CUDA_ERROR_NOT_FOUND);
    DONE(cuMemsetD32(inside + PAGE, 40, 1));
    for (int i = 0; i < 2; i++)
        increment<<<1, 1>>>((unsigned *)(inside + PAGE), (unsigned *)inside);
    DONE(cuMemcpyDtoH(&word, inside, 4));
    CHECK(word == 42);
    DONE(cuMemUnmap(start + PAGE, 2 * PAGE));
    DONE(cuMemRelease(backing));
    GIVES(cuMemAddressFree(start, PAGE), CUDA_ERROR_INVALID_VALUE);
    DONE(cuMemAddressFree(start, 4 * PAGE));
}

static void there_are_addresses_for_many_times_the_memory()
{
    size_t total = 0;
    std::vector<CUdeviceptr> starts(40);
    DONE(cuMemGetInfo(nullptr, &total));
    for (CUdeviceptr &start : starts)
        DONE(cuMemAddressReserve(&start, total, 0, 0, 0));
    for (CUdeviceptr start : starts)
        DONE(cuMemAddressFree(start, total));
}

static void buffer_ids_are_never_used_again()
{
    static int registered;
    std::set<uint64_t> seen;
    for (int round = 0; round < 3; round++) {
        void *on_device, *pinned;
        unsigned flags = 0, yes = 1;
        OK(cudaMalloc(&on_device, 64));
        OK(cudaHostAlloc(&pinned, 64, cudaHostAllocPortable));
        OK(cudaHostRegister(&registered, 4, 0));
        for (void *pointer : {on_device, pinned, (void *)&registered})
            CHECK(seen.insert(attribute<uint64_t>(CU_POINTER_ATTRIBUTE_BUFFER_ID, (CUdeviceptr)pointer)).second);
        DONE(cuMemHostGetFlags(&flags, pinned));
        CHECK(flags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
        CHECK(!attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)on_device));
        DONE(cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)on_device));
        CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)on_device));
        GIVES(cuMemHostUnregister(pinned), CUDA_ERROR_INVALID_VALUE);
        GIVES(cuMemFreeHost(&registered), CUDA_ERROR_INVALID_VALUE);
        OK(cudaHostUnregister(&registered));
        OK(cudaFreeHost(pinned));
        OK(round ? cudaFree(on_device) : cudaDeviceReset());
    }
}

int main(int argument_count, char **)
{
    OK(cudaFree(nullptr));
    pointers_tell_of_their_mappings();
    if (argument_count == 1) {
        mappings_of_one_allocation_show_the_same_words();
        there_are_addresses_for_many_times_the_memory();
        buffer_ids_are_never_used_again();
    }
    puts("PASS");
}
