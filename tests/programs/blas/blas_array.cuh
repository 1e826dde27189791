// Arrays of any of cuBLAS's types, each with a copy on the host that holds what is expected.
#pragma once

#include "../check.cuh"

#include <complex>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <random>
#include <vector>

#define BLAS(call) CHECK((call) == CUBLAS_STATUS_SUCCESS)

using Number = std::complex<double>;

static cublasHandle_t handle;
static std::mt19937 generator(1);

static int pick(int least, int most)
{
    return least + (int)(generator() % (most - least + 1));
}

static bool is_complex(cudaDataType type)
{
    return type == CUDA_C_8I || type == CUDA_C_32F || type == CUDA_C_64F;
}

// Calls `action` with a zero of the type that stores a real number, or half of a complex one.
template <class Action> void with_part(cudaDataType type, Action action)
{
    switch (type) {
    case CUDA_R_16F: return action(__half());
    case CUDA_R_16BF: return action(__nv_bfloat16());
    case CUDA_R_8I:
    case CUDA_C_8I: return action(int8_t());
    case CUDA_R_32I: return action(int32_t());
    case CUDA_R_32F:
    case CUDA_C_32F: return action(float());
    default: return action(double());
    }
}

struct Array {
    cudaDataType type;
    std::vector<Number> host;
    std::vector<char> bytes;
    size_t element_bytes;
    char *device;

    // Small whole numbers, whose sums and products are exact, so that the order of operations cannot matter.
    // The template keeps a list of one value from being taken for a count.
    template <class Count> Array(cudaDataType type, Count count) : type(type), host(count)
    {
        for (Number &value : host)
            value = Number(pick(-3, 3), is_complex(type) ? pick(-3, 3) : 0);
        with_part(type, [&](auto part) { element_bytes = sizeof part * (is_complex(type) ? 2 : 1); });
        OK(cudaMalloc(&device, (count + 1) * element_bytes));
        upload();
    }

    Array(cudaDataType type, std::initializer_list<Number> values) : Array(type, values.size())
    {
        host = values;
        upload();
    }

    Array(const Array &) = delete;

    ~Array()
    {
        OK(cudaFree(device));
    }

    void fill(Number value)
    {
        host.assign(host.size(), value);
        upload();
    }

    void encode()
    {
        bytes.resize(host.size() * element_bytes);
        with_part(type, [&](auto part) {
            auto *to = (decltype(part) *)bytes.data();
            for (Number value : host) {
                *to++ = decltype(part)(value.real());
                if (is_complex(type))
                    *to++ = decltype(part)(value.imag());
            }
        });
    }

    std::vector<Number> decode() const
    {
        std::vector<Number> values(host.size());
        with_part(type, [&](auto part) {
            auto *from = (const decltype(part) *)bytes.data();
            for (Number &value : values) {
                value = (double)*from++;
                value.imag(is_complex(type) ? (double)*from++ : 0);
            }
        });
        return values;
    }

    void upload()
    {
        encode();
        OK(cudaMemcpy(device, bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
    }

    std::vector<Number> download()
    {
        OK(cudaMemcpy(bytes.data(), device, bytes.size(), cudaMemcpyDeviceToHost));
        return decode();
    }

    // Whether every element on the device is the host's, once that is rounded to the type.
    bool matches(double tolerance = 0)
    {
        encode();
        std::vector<Number> wanted = decode(), found = download();
        for (size_t i = 0; i < wanted.size(); i++)
            if (!(found[i] == wanted[i] || abs(found[i] - wanted[i]) <= tolerance * abs(wanted[i]) ||
                  (std::isnan(found[i].real()) && std::isnan(wanted[i].real())))) {
                printf("type %d, element %zu: %g%+gi, not %g%+gi\n", type, i, found[i].real(), found[i].imag(),
                       wanted[i].real(), wanted[i].imag());
                return false;
            }
        return true;
    }

    template <class T> operator T *()
    {
        return (T *)device;
    }
};

static bool has_device_pointers()
{
    cublasPointerMode_t mode;
    BLAS(cublasGetPointerMode(handle, &mode));
    return mode == CUBLAS_POINTER_MODE_DEVICE;
}

// Arguments and results that lie where the handle's pointer mode says.
struct Scalars : Array {
    using Array::Array;

    template <class T> operator T *()
    {
        return (T *)(has_device_pointers() ? device : bytes.data());
    }

    std::vector<Number> results()
    {
        return has_device_pointers() ? download() : decode();
    }

    Number result()
    {
        return results()[0];
    }
};

struct Vector : Array {
    int length, increment;

    Vector(cudaDataType type, int length, int increment, int batch = 1)
        : Array(type, (size_t)batch * length * abs(increment)), length(length), increment(increment)
    {
    }

    long long stride() const
    {
        return length * abs(increment);
    }

    Number &at(int i, int batch = 0)
    {
        return host[batch * stride() + (increment > 0 ? i : i + 1 - length) * increment];
    }
};

static int pick_increment()
{
    return pick(1, 2) * (pick(0, 2) ? 1 : -1);
}

// It has `rows` × `columns` after its operation, and gaps that must stay as they are.
struct Matrix {
    cublasOperation_t operation;
    int leading;
    long long stride;
    Array data;

    Matrix(cudaDataType type, int rows, int columns, int batch = 1, int operation = pick(0, 2))
        : operation((cublasOperation_t)operation), leading((operation ? columns : rows) / 4 * 4 + 4),
          stride(leading * (operation ? rows : columns) + 4), data(type, (size_t)(batch * stride))
    {
    }

    Number &stored(int row, int column, int batch = 0)
    {
        return data.host[batch * stride + column * leading + row];
    }

    Number at(int row, int column, int batch = 0)
    {
        return operation == CUBLAS_OP_N   ? stored(row, column, batch)
               : operation == CUBLAS_OP_T ? stored(column, row, batch)
                                          : conj(stored(column, row, batch));
    }
};

// The addresses of a batch, on the device. They are in reverse order, which no stride from the first could imitate.
struct Pointers {
    void *device;

    Pointers(Array &array, long long stride, int batch)
    {
        std::vector<char *> addresses;
        for (int i = batch; i--;)
            addresses.push_back(array.device + i * stride * array.element_bytes);
        OK(cudaMalloc(&device, batch * sizeof(char *)));
        OK(cudaMemcpy(device, addresses.data(), batch * sizeof(char *), cudaMemcpyHostToDevice));
    }

    ~Pointers()
    {
        OK(cudaFree(device));
    }

    template <class T> operator T *()
    {
        return (T *)device;
    }
};
