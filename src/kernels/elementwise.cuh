// Kernels in which each element is on its own: GEAM, AXPY, SCAL, COPY, SWAP, ROT and ROTM.
#pragma once

#include "number.cuh"

// C = alpha A + beta B, for GEAM, AXPY and SCAL.
template <class T> DEVICE void sum(const blas_sum &sum)
{
    T alpha = value_of<T>(sum.alpha), beta = value_of<T>(sum.beta);
    bool reads_a = sum.always_reads_a || !is_zero(alpha), reads_b = !is_zero(beta);
    FOR_EACH_ITEM(column, sum.n, y)
        FOR_EACH_ITEM(row, sum.m, x) {
            T value = reads_a ? scale(alpha, read<T>(address_of(sum.a, row, column), sum.a)) : T{};
            if (reads_b)
                value = value + scale(beta, read<T>(address_of(sum.b, row, column), sum.b));
            write(address_of(sum.c, row, column), sum.c.type, value);
        }
}

template <class Word> DEVICE void move_word(uint64_t x, uint64_t y, bool exchanges)
{
    Word word = at<Word>(x);
    if (exchanges)
        at<Word>(x) = at<Word>(y);
    at<Word>(y) = word;
}

// Copies x to y, or exchanges them, a word at a time.
DEVICE void move(const blas_move &move)
{
#pragma unroll 1
    for (uint32_t offset = 0; offset < move.words * move.word_bytes; offset += move.word_bytes)
        FOR_EACH_ITEM(i, move.n, x) {
            uint64_t x = address_of(move.x, i) + offset, y = address_of(move.y, i) + offset;
            if (move.word_bytes == 4)
                move_word<uint32_t>(x, y, move.exchanges);
            else if (move.word_bytes == 8)
                move_word<uint64_t>(x, y, move.exchanges);
            else
                move_word<uint8_t>(x, y, move.exchanges);
        }
}

// Applies the rotation of ROT or ROTM to two vectors.
DEVICE void rot(const blas_rotation &rotation)
{
    const blas_scalar *h = rotation.h;
    Complex h11, h12, h21, h22;
    if (rotation.is_modified) {
        // The flag says which entries are implied.
        double flag = value_of<double>(h[0]);
        if (flag == -2)
            return;
        h11 = {flag == 0 ? 1 : value_of<double>(h[1])}, h21 = {flag > 0 ? -1 : value_of<double>(h[2])};
        h12 = {flag > 0 ? 1 : value_of<double>(h[3])}, h22 = {flag == 0 ? 1 : value_of<double>(h[4])};
    } else {
        h11 = h22 = {value_of<double>(h[0])};
        h12 = value_of<Complex>(h[1]);
        h21 = {-h12.real, h12.imaginary};
    }
    FOR_EACH_ITEM(i, rotation.n, x) {
        uint64_t x_at = address_of(rotation.x, i), y_at = address_of(rotation.y, i);
        Complex x = read<Complex>(x_at, rotation.x), y = read<Complex>(y_at, rotation.y);
        write(x_at, rotation.x.type, scale(h11, x) + scale(h12, y));
        write(y_at, rotation.y.type, scale(h21, x) + scale(h22, y));
    }
}
