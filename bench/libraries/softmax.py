"""The Triton kernel of examples/triton_softmax.py as a workload. Its baseline is NumPy, on a thread for each half."""

import ctypes
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from triton_softmax import DeviceMatrix, Matrix, call, softmax

WIDTH, BLOCK = 781, 1024
HEIGHTS_AND_REPEATS = {"small": (256, 2), "medium": (2048, 4), "large": (8192, 16)}
BATCH_ROWS = 64  # few enough to stay in the cache between NumPy's passes


def softmax_native(rows: Matrix, out: Matrix) -> None:
    for first in range(0, len(rows), BATCH_ROWS):
        batch, powers = rows[first : first + BATCH_ROWS], out[first : first + BATCH_ROWS]
        np.subtract(batch, batch.max(axis=1, keepdims=True), out=powers)
        np.exp(powers, out=powers)
        powers /= powers.sum(axis=1, keepdims=True)


def main(size: str) -> int:
    context = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)

    height, repeats = HEIGHTS_AND_REPEATS[size]
    rows = np.random.default_rng(1).standard_normal((height, WIDTH), np.float32)
    expected = np.ones_like(rows)
    device_rows, device_out = DeviceMatrix(rows), DeviceMatrix(expected)
    # Triton's own compiler is not timed. One row is too little for Heddle's to start.
    softmax[(1,)](device_out, device_rows, WIDTH, block=BLOCK)
    call("cuCtxSynchronize")

    start = time.perf_counter()
    for _ in range(repeats):
        softmax[(height,)](device_out, device_rows, WIDTH, block=BLOCK)
    call("cuCtxSynchronize")
    device_s = time.perf_counter() - start

    time.sleep(0.05)  # the simulator's idle threads stop spinning
    start = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        for _ in range(repeats):
            list(pool.map(softmax_native, np.split(rows, 2), np.split(expected, 2)))
    native_s = time.perf_counter() - start

    matches = np.allclose(device_out.to_numpy(), expected, rtol=1e-5, atol=0)
    print(f"softmax {size} {'PASS' if matches else 'FAIL'} device_s={device_s:.6f} native_s={native_s:.6f}")
    return 0 if matches else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
