// Takes the actions that its arguments name, such as "launch:3 dump say:ready await:go", for the tests of results.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <heddle/m5.h>
#include <string>
#include <unistd.h>

__global__ void count(unsigned *counter)
{
    atomicAdd(counter, 1);
}

__global__ void linger(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

static volatile sig_atomic_t has_had_signal;

static void note_signal(int)
{
    has_had_signal = 1;
}

// Waits until a file exists or a signal has been handled, but not for ever.
static void await(const char *file)
{
    for (int waited_ms = 0; access(file, F_OK) != 0 && !has_had_signal && waited_ms < 100000; waited_ms += 10)
        usleep(10000);
}

// Launches one kernel that outlasts the two after it.
static void overlap(unsigned *counter)
{
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    linger<<<1, 1, 0, streams[0]>>>(60000);
    count<<<1, 1, 0, streams[1]>>>(counter);
    count<<<1, 1, 0, streams[1]>>>(counter);
    cudaStreamSynchronize(streams[1]);
}

static void take_action(const std::string &action, const char *value, unsigned *counter)
{
    if (action == "launch") {
        for (int i = 0; i < atoi(value); i++)
            count<<<1, 1>>>(counter);
        cudaDeviceSynchronize();
    } else if (action == "fault") {
        count<<<1, 1>>>(nullptr);
        cudaDeviceSynchronize();
    } else if (action == "overlap") {
        overlap(counter);
    } else if (action == "dump") {
        m5_dump_stats(0, 0);
    } else if (action == "reset") {
        m5_reset_stats(0, 0);
    } else if (action == "print") {
        unsigned launches = 0;
        cudaError_t error = cudaMemcpy(&launches, counter, sizeof launches, cudaMemcpyDeviceToHost);
        printf("%u %s\n", launches, cudaGetErrorName(error));
    } else if (action == "say") {
        fclose(fopen(value, "w"));
    } else if (action == "await") {
        await(value);
    } else if (action == "handle") {
        signal(atoi(value), note_signal);
    } else if (action == "ignore") {
        signal(atoi(value), SIG_IGN);
    } else if (action == "forget") {
        has_had_signal = 0;
    } else if (action == "raise") {
        raise(atoi(value));
    } else if (action == "exit") {
        exit(atoi(value));
    } else {
        abort();
    }
}

int main(int argc, char **argv)
{
    unsigned *counter = nullptr;
    cudaMalloc(&counter, sizeof *counter);
    cudaMemset(counter, 0, sizeof *counter);
    for (int i = 1; i < argc; i++) {
        std::string word = argv[i];
        size_t colon = word.find(':');
        take_action(word.substr(0, colon), colon == std::string::npos ? "" : argv[i] + colon + 1, counter);
    }
}
