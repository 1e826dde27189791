// cuBLAS against its documentation and host code. The argument names the part to check.
#include "blas_level1.cuh"
#include "blas_matrices.cuh"

#include <string>

static void check_settings()
{
    int version = 0, major = 0;
    BLAS(cublasGetVersion(handle, &version));
    BLAS(cublasGetProperty(MAJOR_VERSION, &major));
    CHECK(major == CUBLAS_VER_MAJOR && version / 10000 == major);
    CHECK(std::string(cublasGetStatusName(CUBLAS_STATUS_MAPPING_ERROR)) == "CUBLAS_STATUS_MAPPING_ERROR");
    cublasAtomicsMode_t atomics;
    BLAS(cublasSetAtomicsMode(handle, CUBLAS_ATOMICS_ALLOWED));
    BLAS(cublasGetAtomicsMode(handle, &atomics));
    CHECK(atomics == CUBLAS_ATOMICS_ALLOWED);
    Array workspace(CUDA_R_32F, 1024);
    BLAS(cublasSetWorkspace(handle, workspace, 4096));
    CHECK(cublasSetWorkspace(handle, workspace.device + 4, 256) == CUBLAS_STATUS_INVALID_VALUE);
    BLAS(cublasSetWorkspace(handle, nullptr, 0));
}

static void check_transfers()
{
    float source[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, found[6] = {};
    Array array(CUDA_R_32F, {0, 0, 0, 0, 0, 0, 0, 0});
    BLAS(cublasSetMatrix(2, 2, 4, source, 5, array, 3));
    BLAS(cublasSetVectorAsync(2, 4, source + 8, 3, (float *)array + 5, 2, nullptr));
    array.host = {1, 2, 0, 6, 7, 9, 0, 12};
    CHECK(array.matches());
    BLAS(cublasGetVector(3, 4, array, 3, found, 2));
    CHECK(found[0] == 1 && found[1] == 0 && found[2] == 6 && found[4] == 0);
    BLAS(cublasGetMatrixAsync_64(3, 2, 4, (float *)array + 2, 3, found, 3, nullptr));
    OK(cudaStreamSynchronize(nullptr));
    CHECK(found[1] == 6 && found[3] == 9 && found[5] == 12);
    CHECK(cublasSetVector(2, 4, source, 0, array, 1) == CUBLAS_STATUS_INVALID_VALUE);
}

static void check_refusals()
{
    Gemm problem(SINGLE, 1, 9, 9, 9);
    problem.c.leading = 8;
    CHECK(problem.plain(cublasSgemm) == CUBLAS_STATUS_INVALID_VALUE);
    problem.c.leading = 12, problem.k = -1;
    CHECK(problem.plain(cublasSgemm) == CUBLAS_STATUS_INVALID_VALUE);
    problem.k = 9, problem.types.compute = CUBLAS_COMPUTE_64F;
    CHECK(problem.ex() == CUBLAS_STATUS_NOT_SUPPORTED);
    Array &a = problem.a.data, &c = problem.c.data;
    CHECK(cublasSgemv(handle, CUBLAS_OP_N, 2, 2, problem.alpha, a, 2, a, 0, problem.beta, c, 1) ==
          CUBLAS_STATUS_INVALID_VALUE);
    CHECK(cublasSgeam(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, problem.alpha, c, 2, problem.beta, a, 2, c, 2) ==
          CUBLAS_STATUS_INVALID_VALUE);
    CHECK(cublasSscal(nullptr, 2, problem.alpha, c, 1) == CUBLAS_STATUS_NOT_INITIALIZED);
    CHECK(cublasStrsv(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, 2, a, 2, c, 1) ==
          CUBLAS_STATUS_NOT_SUPPORTED);
    CHECK(c.matches());
}

// Nothing runs while it is captured, and each launch of the graph reads the scalar that it has just computed.
static void check_capture()
{
    constexpr int N = 2048;
    Array x(CUDA_R_32F, N), ones(CUDA_R_32F, N), dot(CUDA_R_32F, {0});
    x.fill(0x1p-10), ones.fill(1);
    cudaStream_t stream, found;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamCreate(&stream));
    BLAS(cublasSetStream(handle, stream));
    BLAS(cublasGetStream(handle, &found));
    CHECK(found == stream);
    BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    BLAS(cublasSdot(handle, N, x, 1, ones, 1, dot));
    BLAS(cublasSscal(handle, N, dot, x, 1));
    OK(cudaStreamEndCapture(stream, &graph));
    CHECK(x.matches() && dot.matches());
    OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaGraphLaunch(executable, stream));
    x.host.assign(N, 0x1p-10 * 2 * 4);
    CHECK(x.matches());
}

static void check_after_reset()
{
    Vectors(CUDA_R_32F, 10).dot(cublasSdot, false);
    BLAS(cublasDestroy(handle));
    OK(cudaDeviceReset());
    BLAS(cublasCreate(&handle));
    Vectors(CUDA_R_32F, 10).dot(cublasSdot, false);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    std::string part = argv[1];
    BLAS(cublasCreate(&handle));
    if (part == "interface") {
        check_settings();
        check_transfers();
        check_refusals();
        check_after_reset();
    } else if (part == "capture") {
        check_capture();
    } else {
        CHECK(part == "level1" || part == "matrices");
        for (cublasPointerMode_t mode : {CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE}) {
            BLAS(cublasSetPointerMode(handle, mode));
            part == "level1" ? check_level1() : check_matrices();
        }
    }
    BLAS(cublasDestroy(handle));
    puts("PASS");
}
