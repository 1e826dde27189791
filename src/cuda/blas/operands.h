/* Turns the caller's scalars, vectors and matrices into what the kernels take (kernels/blas.h). */
#pragma once

#include "cuda/blas/blas.h"

/* A vector as the caller gave it. */
struct vector {
    const void *data;
    enum data_type type;
    int64_t increment;
};

/* A struct vector, from its fields in order. */
#define VECTOR(...) ((struct vector){__VA_ARGS__})

/* The three parameters that describe a vector in an Ex function. */
#define TYPED_VECTOR(x, INT) const void *x, enum data_type x##type, INT inc##x

/* A matrix as the caller gave it, or a batch: `stride` elements apart, or `data` points to their addresses. */
struct matrix {
    const void *data;
    enum data_type type;
    int64_t leading;
    enum operation operation;
    int64_t stride;
    bool is_pointer_array;
};

/* A struct matrix, from its fields in order. */
#define MATRIX(...) ((struct matrix){__VA_ARGS__})

/* The size of one element of a type, or 0 for a type that no function takes. */
unsigned bytes_of(enum data_type type);

/* Whether a type is complex. */
bool is_complex(enum data_type type);

/* The type of each half of a complex type. A real type is its own. */
enum data_type real_part_of(enum data_type type);

/* The type in which level 1 functions compute: 32-bit for the 16-bit types, and otherwise the type itself. */
enum data_type execution_type_of(enum data_type type);

/* Whether a type is floating-point, real or complex. */
bool is_floating(enum data_type type);

/* Whether a matrix's operation is known, and its leading dimension suits a result of `rows` × `columns`. */
bool matrix_is_valid(struct matrix matrix, int64_t rows, int64_t columns);

/* Describes a matrix to a kernel, as it is after its operation. */
struct blas_matrix describe_matrix(struct matrix matrix);

/* Describes a vector to a kernel, as a matrix of one column. */
struct blas_matrix describe_vector(struct vector vector, int64_t length);

/* A kernel's matrix with its rows and columns exchanged. */
struct blas_matrix transposed(struct blas_matrix matrix);

/* Describes a scalar argument to a kernel: by its value, read now, or by its address, as the handle's pointer mode
 * says. */
struct blas_scalar describe_scalar(const struct handle *handle, const void *pointer, enum data_type type);

/* Describes a scalar in device memory to a kernel. */
struct blas_scalar scalar_on_device(uint64_t address, enum data_type type);
