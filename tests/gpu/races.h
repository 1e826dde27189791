/* For the tests that nothing about the host shows in a timed run. */
#pragma once

/* The body of a kernel whose atomics race, so that its very path depends on the order of everything. */
extern const char racing_kernel[];

/* The settings of a small GPU with random parameters, many of them extreme. */
const char *random_hardware(void);
