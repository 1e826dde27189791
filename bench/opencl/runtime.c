// The few calls of CUDA's runtime that the workloads make, on OpenCL. Preloaded into a workload, this launches each
// kernel's namesake from the file that OPENCL_KERNELS names, so OpenCL gets the same inputs, grids and check.
// It uses the first CPU device that OpenCL has, and prints which that is. Any failure ends the program.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_KERNELS = 16, MAX_SOURCE_BYTES = 1 << 16, CUDA_SUCCESS = 0 };

typedef struct {
  unsigned x, y, z;
} dim3;

struct kernel {
  const void* stub;  // the function of the host by which the program names the kernel
  cl_kernel compiled;
};

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static struct kernel kernels[MAX_KERNELS];
static int kernel_count;
static dim3 next_grid, next_block;

static void fail(const char* what, int status) {
  fprintf(stderr, "opencl: could not %s (%d)\n", what, status);
  exit(1);
}

static void check(cl_int status, const char* what) {
  if (status != CL_SUCCESS) fail(what, status);
}

static cl_device_id find_cpu(void) {
  cl_platform_id platforms[8];
  cl_uint count;
  check(clGetPlatformIDs(8, platforms, &count), "find a platform");
  for (cl_uint i = 0; i < count && i < 8; i++) {
    cl_device_id device;
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL) != CL_SUCCESS) continue;
    char version[1024], name[1024];
    check(clGetPlatformInfo(platforms[i], CL_PLATFORM_VERSION, sizeof version, version, NULL), "read a version");
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL), "read a name");
    fprintf(stderr, "opencl: %s, on %s\n", version, name);
    return device;
  }
  fail("find a CPU device", CL_DEVICE_NOT_FOUND);
  return NULL;
}

static const char* read_source(void) {
  static char source[MAX_SOURCE_BYTES];
  const char* path = getenv("OPENCL_KERNELS");
  FILE* file = path ? fopen(path, "r") : NULL;
  if (!file) fail("open the file that OPENCL_KERNELS names", 0);
  size_t size = fread(source, 1, sizeof source, file);
  if (size == sizeof source) fail("read so long a file of kernels", 0);
  fclose(file);
  return source;
}

// The program calls this before main, so building the kernels is not timed.
void** __cudaRegisterFatBinary(void* binary) {
  if (program) return binary;
  cl_int status;
  cl_device_id device = find_cpu();
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "make a context");
  queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  check(status, "make a queue");
  const char* source = read_source();
  program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  check(status, "make a program");
  check(clBuildProgram(program, 1, &device, "-cl-kernel-arg-info", NULL, NULL), "build the kernels");
  return binary;
}

void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}

// A mangled name is _Z, the length of the plain name, that name, and the parameters' types.
void __cudaRegisterFunction(void** binary, const void* stub, const char* mangled) {
  if (kernel_count == MAX_KERNELS) fail("hold so many kernels", kernel_count);
  char *start, name[64];
  int length = (int)strtol(mangled + strlen("_Z"), &start, 10);
  snprintf(name, sizeof name, "%.*s", length, start);
  cl_int status;
  kernels[kernel_count++] = (struct kernel){.stub = stub, .compiled = clCreateKernel(program, name, &status)};
  check(status, "find a CUDA kernel's namesake");
}

int __cudaGetKernel(cl_kernel* found, const void* stub) {
  for (int i = 0; i < kernel_count; i++)
    if (kernels[i].stub == stub) *found = kernels[i].compiled;
  return CUDA_SUCCESS;
}

int __cudaPushCallConfiguration(dim3 grid, dim3 block) {
  next_grid = grid;
  next_block = block;
  return CUDA_SUCCESS;
}

int __cudaPopCallConfiguration(dim3* grid, dim3* block) {
  *grid = next_grid;
  *block = next_block;
  return CUDA_SUCCESS;
}

// Each parameter of these kernels is a pointer or an int.
static void set_argument(cl_kernel kernel, cl_uint i, void* argument) {
  cl_kernel_arg_address_qualifier space;
  check(clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL), "read a parameter");
  if (space == CL_KERNEL_ARG_ADDRESS_GLOBAL)
    check(clSetKernelArgSVMPointer(kernel, i, *(void**)argument), "pass a pointer");
  else
    check(clSetKernelArg(kernel, i, sizeof(int), argument), "pass an int");
}

int __cudaLaunchKernel(cl_kernel kernel, dim3 grid, dim3 block, void** arguments) {
  cl_uint count;
  check(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL), "count the parameters");
  for (cl_uint i = 0; i < count; i++) set_argument(kernel, i, arguments[i]);
  const size_t group[3] = {block.x, block.y, block.z};
  const size_t all[3] = {grid.x * group[0], grid.y * group[1], grid.z * group[2]};
  check(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, all, group, 0, NULL, NULL), "launch");
  return CUDA_SUCCESS;
}

// Before CUDA 13, a stub launches in one call.
int cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments) {
  cl_kernel kernel = NULL;
  __cudaGetKernel(&kernel, stub);
  return __cudaLaunchKernel(kernel, grid, block, arguments);
}

int cudaDeviceSynchronize(void) {
  check(clFinish(queue), "finish");
  return CUDA_SUCCESS;
}

int cudaGetLastError(void) { return CUDA_SUCCESS; }

int cudaMalloc(void** address, size_t size) {
  *address = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
  if (!*address) fail("allocate", 0);
  return CUDA_SUCCESS;
}

int cudaFree(void* address) {
  clSVMFree(context, address);
  return CUDA_SUCCESS;
}

int cudaMemcpy(void* to, const void* from, size_t size) {
  check(clEnqueueSVMMemcpy(queue, CL_TRUE, to, from, size, 0, NULL, NULL), "copy");
  return CUDA_SUCCESS;
}

int cudaMemset(void* address, int value, size_t size) {
  const unsigned char byte = (unsigned char)value;
  check(clEnqueueSVMMemFill(queue, address, &byte, 1, size, 0, NULL, NULL), "fill");
  return CUDA_SUCCESS;
}
