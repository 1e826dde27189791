/* ROT and ROTM, which apply a plane rotation, and ROTG and ROTMG, which construct one. */
#include "cuda/blas/device.h"
#include "cuda/blas/driver.h"
#include "cuda/blas/operands.h"

#include <string.h>

enum { PARAM_LENGTH = 5, MAX_SETUP_ARGUMENTS = 5 };

static bool can_rotate(struct vector x, struct vector y, enum data_type execution)
{
    return is_floating(x.type) && y.type == x.type && execution == execution_type_of(x.type);
}

static enum blas_status launch_rotation(const struct handle *handle, struct vector x, struct vector y,
                                        struct blas_rotation *rotation)
{
    rotation->x = describe_vector(x, rotation->n);
    rotation->y = describe_vector(y, rotation->n);
    return rotation->n > 0 ? launch(handle, KERNEL_rot, shape_for_vector(rotation->n), rotation) : BLAS_SUCCESS;
}

static enum blas_status rot(const struct handle *handle, int64_t n, struct vector x, struct vector y, const void *c,
                            const void *s, enum data_type s_type, enum data_type execution)
{
    if (!can_rotate(x, y, execution) || (s_type != x.type && s_type != real_part_of(x.type)))
        return BLAS_NOT_SUPPORTED;
    if (!c || !s)
        return BLAS_INVALID_VALUE;
    struct blas_rotation rotation = {
        .h = {describe_scalar(handle, c, real_part_of(s_type)), describe_scalar(handle, s, s_type)}, .n = n};
    return launch_rotation(handle, x, y, &rotation);
}

static enum blas_status rotm(const struct handle *handle, int64_t n, struct vector x, struct vector y,
                             const char *param, enum data_type param_type, enum data_type execution)
{
    if (!can_rotate(x, y, execution) || is_complex(x.type) || param_type != x.type)
        return BLAS_NOT_SUPPORTED;
    if (!param)
        return BLAS_INVALID_VALUE;
    struct blas_rotation rotation = {.n = n, .is_modified = true};
    for (size_t i = 0; i < PARAM_LENGTH; i++)
        rotation.h[i] = describe_scalar(handle, param + i * bytes_of(param_type), param_type);
    return launch_rotation(handle, x, y, &rotation);
}

/* An argument of ROTG or ROTMG. A list of them ends at a length of 0. */
struct argument {
    const void *pointer;
    enum data_type type;
    size_t length;
    bool is_constant;
};

/* Runs ROTG or ROTMG. Values on the host make a round trip through scratch memory, so that each method is written once,
 * as a kernel. */
static enum blas_status construct(struct handle *handle, enum kernel kernel, const struct argument *arguments)
{
    char packed[sizeof((struct scratch_contents *)NULL)->host_values] = {0};
    size_t offsets[MAX_SETUP_ARGUMENTS + 1] = {0};
    bool on_host = !handle->has_device_pointers;
    uint64_t staging = 0;
    enum blas_status status = on_host ? find_scratch(handle, &staging) : BLAS_SUCCESS;
    if (status != BLAS_SUCCESS)
        return status;
    staging += offsetof(struct scratch_contents, host_values);
    struct blas_rotation_setup setup = {0};
    for (size_t i = 0, count = 0; arguments[i].length; i++) {
        size_t bytes = bytes_of(arguments[i].type);
        if (!arguments[i].pointer)
            return BLAS_INVALID_VALUE;
        if (on_host)
            memcpy(packed + offsets[i], arguments[i].pointer, arguments[i].length * bytes);
        offsets[i + 1] = offsets[i] + arguments[i].length * bytes;
        uint64_t address = on_host ? staging + offsets[i] : (uintptr_t)arguments[i].pointer;
        for (size_t element = 0; element < arguments[i].length; element++)
            setup.values[count++] = scalar_on_device(address + element * bytes, arguments[i].type);
    }
    if (on_host && cuMemcpyHtoDAsync_v2(staging, packed, sizeof packed, handle->stream))
        return BLAS_EXECUTION_FAILED;
    status =
        launch(handle, kernel, (struct launch_shape){.grid_x = 1, .grid_y = 1, .block_x = 1, .block_y = 1}, &setup);
    if (status != BLAS_SUCCESS || !on_host)
        return status;
    status = read_back(handle, packed, staging, sizeof packed);
    for (size_t i = 0; status == BLAS_SUCCESS && arguments[i].length; i++)
        if (!arguments[i].is_constant)
            memcpy((void *)arguments[i].pointer, packed + offsets[i], offsets[i + 1] - offsets[i]);
    return status;
}

static enum blas_status rotg(struct handle *handle, void *a, void *b, enum data_type type, void *c, void *s,
                             enum data_type s_type, enum data_type execution)
{
    if (!is_floating(type) || s_type != type || execution != execution_type_of(type))
        return BLAS_NOT_SUPPORTED;
    return construct(handle, KERNEL_rotg,
                     (struct argument[]){
                         {a, type, 1}, {b, type, 1, is_complex(type)}, {c, real_part_of(type), 1}, {s, type, 1}, {0}});
}

static enum blas_status rotmg(struct handle *handle, const struct argument *arguments, enum data_type execution)
{
    for (const struct argument *argument = arguments; argument->length; argument++)
        if (!is_floating(argument->type) || is_complex(argument->type) || argument->type != arguments->type ||
            execution != execution_type_of(argument->type))
            return BLAS_NOT_SUPPORTED;
    return construct(handle, KERNEL_rotmg, arguments);
}

#define ROT(name, INT, type, s_type)                                                         \
    ENTRY(name, (INT n, void *x, INT incx, void *y, INT incy, const void *c, const void *s), \
          rot(handle, n, VECTOR(x, type, incx), VECTOR(y, type, incy), c, s, s_type, type))
#define ROT_EX(name, INT, ...)                                                                                     \
    ENTRY(name,                                                                                                    \
          (INT n, TYPED_VECTOR(x, INT), TYPED_VECTOR(y, INT), const void *c, const void *s, enum data_type s_type, \
           enum data_type execution),                                                                              \
          rot(handle, n, VECTOR(x, xtype, incx), VECTOR(y, ytype, incy), c, s, s_type, execution))
#define ROTM(name, INT, type)                                                     \
    ENTRY(name, (INT n, void *x, INT incx, void *y, INT incy, const void *param), \
          rotm(handle, n, VECTOR(x, type, incx), VECTOR(y, type, incy), param, type, type))
#define ROTM_EX(name, INT, ...)                                                                             \
    ENTRY(name,                                                                                             \
          (INT n, TYPED_VECTOR(x, INT), TYPED_VECTOR(y, INT), const void *param, enum data_type param_type, \
           enum data_type execution),                                                                       \
          rotm(handle, n, VECTOR(x, xtype, incx), VECTOR(y, ytype, incy), param, param_type, execution))
#define ROTG(name, type) ENTRY(name, (void *a, void *b, void *c, void *s), rotg(handle, a, b, type, c, s, type, type))
#define ROTMG_CALL(d1_type, d2_type, x1_type, y1_type, param_type, execution) \
    rotmg(handle,                                                             \
          (struct argument[]){{d1, d1_type, 1},                               \
                              {d2, d2_type, 1},                               \
                              {x1, x1_type, 1},                               \
                              {y1, y1_type, 1, true},                         \
                              {param, param_type, PARAM_LENGTH},              \
                              {0}},                                           \
          execution)
#define ROTMG(name, type)                                                    \
    ENTRY(name, (void *d1, void *d2, void *x1, const void *y1, void *param), \
          ROTMG_CALL(type, type, type, type, type, type))

ENTRY(cublasRotgEx,
      (void *a, void *b, enum data_type type, void *c, void *s, enum data_type s_type, enum data_type execution),
      rotg(handle, a, b, type, c, s, s_type, execution))
ENTRY(cublasRotmgEx,
      (void *d1, enum data_type d1_type, void *d2, enum data_type d2_type, void *x1, enum data_type x1_type,
       const void *y1, enum data_type y1_type, void *param, enum data_type param_type, enum data_type execution),
      ROTMG_CALL(d1_type, d2_type, x1_type, y1_type, param_type, execution))

BOTH_WIDTHS(ROT, cublasSrot_v2, R_32F, R_32F)
BOTH_WIDTHS(ROT, cublasDrot_v2, R_64F, R_64F)
BOTH_WIDTHS(ROT, cublasCrot_v2, C_32F, C_32F)
BOTH_WIDTHS(ROT, cublasZrot_v2, C_64F, C_64F)
BOTH_WIDTHS(ROT, cublasCsrot_v2, C_32F, R_32F)
BOTH_WIDTHS(ROT, cublasZdrot_v2, C_64F, R_64F)
BOTH_WIDTHS(ROT_EX, cublasRotEx, )
BOTH_WIDTHS(ROTM, cublasSrotm_v2, R_32F)
BOTH_WIDTHS(ROTM, cublasDrotm_v2, R_64F)
BOTH_WIDTHS(ROTM_EX, cublasRotmEx, )
ROTG(cublasSrotg_v2, R_32F)
ROTG(cublasDrotg_v2, R_64F)
ROTG(cublasCrotg_v2, C_32F)
ROTG(cublasZrotg_v2, C_64F)
ROTMG(cublasSrotmg_v2, R_32F)
ROTMG(cublasDrotmg_v2, R_64F)
