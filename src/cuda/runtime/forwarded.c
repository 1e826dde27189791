/* The functions that are the driver's under another name. All their parameters are integers or pointers, or fit one, so
 * they pass through as words: six in registers, and for a few functions more. */
#include "cuda/runtime/entry.h"

#define WORDS_6 uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define WORDS_7 WORDS_6, uintptr_t g
#define WORDS_8 WORDS_7, uintptr_t h
#define WORDS_9 WORDS_8, uintptr_t i
#define PASS_6 a, b, c, d, e, f
#define PASS_7 PASS_6, g
#define PASS_8 PASS_7, h
#define PASS_9 PASS_8, i

/* Defines an entry point that calls `prepare`, and then passes its words to the driver's function. */
#define FORWARD(words, prepare, name, in_driver)               \
    enum status in_driver(WORDS_##words);                      \
    EXPORT enum status name(WORDS_##words)                     \
    {                                                          \
        return end_call(prepare() ?: in_driver(PASS_##words)); \
    }

/* The rows of forwarded.def:
 *
 *   SAME(Name)            cudaName is cuName
 *   RENAMED(Name, Other)  cudaName is cuOther
 *   NO_CONTEXT            as RENAMED, for a question about the device, which needs no context
 *   ..._PTSZ              also defines the variant for per-thread default streams, with "_ptsz" after both names
 *   WIDE...               has more than six parameters, and says how many */
#define RENAMED(name, other) FORWARD(6, enter_context, cuda##name, cu##other)
#define SAME(name) RENAMED(name, name)
#define WIDE_PTSZ(words, name, other)                    \
    FORWARD(words, enter_context, cuda##name, cu##other) \
    FORWARD(words, enter_context, cuda##name##_ptsz, cu##other##_ptsz)
#define RENAMED_PTSZ(name, other) WIDE_PTSZ(6, name, other)
#define SAME_PTSZ(name) RENAMED_PTSZ(name, name)
#define WIDE(words, name) FORWARD(words, enter_context, cuda##name, cu##name)
#define NO_CONTEXT(name, other) FORWARD(6, start_driver, cuda##name, cu##other)

#include "cuda/runtime/forwarded.def"
