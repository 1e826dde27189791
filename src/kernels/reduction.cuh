// DOT, ASUM, NRM2, AMAX and AMIN. The order of every sum depends only on n, so results repeat exactly.
#pragma once

#include "number.cuh"

// What the reductions that are sums have in common. A reduction has `add`, which takes in one element, `merge`, which
// joins two partial results, and `finish`, which gives the answer.
struct Additive {
    static DEVICE void merge(blas_partial &partial, const blas_partial &other)
    {
        for (int i = 0; i < 3; i++)
            partial.words[i] += other.words[i];
    }

    static DEVICE Complex finish(const blas_partial &partial)
    {
        return {partial.words[0], partial.words[1]};
    }
};

DEVICE Complex as_complex(double value)
{
    return {value};
}

DEVICE Complex as_complex(Complex value)
{
    return value;
}

template <class T> struct Dot : Additive {
    static DEVICE void add(blas_partial &partial, const blas_reduction &reduction, int64_t i)
    {
        Complex product = as_complex(
            scale(read<T>(address_of(reduction.x, i), reduction.x), read<T>(address_of(reduction.y, i), reduction.y)));
        partial.words[0] += product.real, partial.words[1] += product.imaginary;
    }
};

// The size of an element, which for a complex number the BLAS take as the sum of its halves' sizes.
DEVICE double magnitude(const blas_matrix &x, int64_t i)
{
    Complex value = read<Complex>(address_of(x, i), x);
    return fabs(value.real) + fabs(value.imaginary);
}

struct Asum : Additive {
    static DEVICE void add(blas_partial &partial, const blas_reduction &reduction, int64_t i)
    {
        partial.words[0] += magnitude(reduction.x, i);
    }
};

// Blue's method (1978): small and large elements are scaled into range, and their squares are summed apart.
struct Nrm2 : Additive {
    enum { SMALL, MEDIUM, LARGE };
    static constexpr double UP = 0x1p600, DOWN = 0x1p-600;

    static DEVICE void add_square(blas_partial &partial, double value)
    {
        if (fabs(value) < 0x1p-400)
            partial.words[SMALL] += value * UP * (value * UP);
        else if (fabs(value) > 0x1p400)
            partial.words[LARGE] += value * DOWN * (value * DOWN);
        else
            partial.words[MEDIUM] += value * value;
    }

    static DEVICE void add(blas_partial &partial, const blas_reduction &reduction, int64_t i)
    {
        Complex value = read<Complex>(address_of(reduction.x, i), reduction.x);
        add_square(partial, value.real);
        if (reduction.x.type.imaginary_offset)
            add_square(partial, value.imaginary);
    }

    static DEVICE Complex finish(const blas_partial &partial)
    {
        const double *sums = partial.words;
        return {sums[LARGE] != 0    ? sqrt(sums[LARGE] + sums[MEDIUM] * DOWN * DOWN) * UP
                : sums[MEDIUM] != 0 ? sqrt(sums[MEDIUM] + sums[SMALL] * DOWN * DOWN)
                                    : sqrt(sums[SMALL]) * DOWN};
    }
};

// AMAX and AMIN: the first position, counted from 1, with the highest rank. A NaN ranks lowest, and position 0 means
// that there is none yet.
struct Extreme {
    enum { RANK, POSITION };

    static DEVICE void merge(blas_partial &partial, const blas_partial &other)
    {
        const double *best = partial.words, *rival = other.words;
        bool wins = rival[RANK] == best[RANK] ? rival[POSITION] < best[POSITION] : rival[RANK] > best[RANK];
        if (rival[POSITION] != 0 && (wins || best[POSITION] == 0))
            partial = other;
    }

    static DEVICE void add(blas_partial &partial, const blas_reduction &reduction, int64_t i)
    {
        double size = magnitude(reduction.x, i);
        merge(partial, {{size != size ? -INFINITY : reduction.finds_least ? -size : size, (double)(i + 1)}});
    }

    static DEVICE Complex finish(const blas_partial &partial)
    {
        return {partial.words[POSITION]};
    }
};

// Reduces a CTA's share of the elements, or of an earlier launch's partial results, by a tree in shared memory.
template <class Reduction> DEVICE void reduce(const blas_reduction &reduction)
{
    __shared__ blas_partial shares[BLAS_THREADS];
    blas_partial partial = {};
    if (!reduction.partial_count)
        FOR_EACH_ITEM(i, reduction.n, x)
            Reduction::add(partial, reduction, i);
    FOR_EACH_ITEM(i, reduction.partial_count, x)
        Reduction::merge(partial, at<blas_partial>(reduction.partials + i * sizeof partial));
#pragma unroll 1
    for (int half = BLAS_THREADS / 2; half; half /= 2) {
        if (threadIdx.x >= half && threadIdx.x < 2 * half)
            shares[threadIdx.x] = partial;
        __syncthreads();
        if (threadIdx.x < half)
            Reduction::merge(partial, shares[threadIdx.x + half]);
    }
    if (threadIdx.x)
        return;
    if (gridDim.x == 1)
        assign(reduction.result, Reduction::finish(partial));
    else
        at<blas_partial>(reduction.partials + blockIdx.x * sizeof partial) = partial;
}
