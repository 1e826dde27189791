#include "cuda/driver/modules/jit.h"

#include "base/text.h"
#include "cuda/driver/memory/memory.h"

#include <stdio.h>
#include <string.h>

/* The values of CUjit_option that matter here. The rest only tune machine code, or concern link-time optimisation. */
enum jit_option {
    JIT_MAX_REGISTERS = 0,
    JIT_WALL_TIME = 2,
    JIT_INFO_LOG = 3,
    JIT_INFO_LOG_BYTES = 4,
    JIT_ERROR_LOG = 5,
    JIT_ERROR_LOG_BYTES = 6,
    JIT_OPTIMIZATION_LEVEL = 7,
    JIT_DEBUG_INFO = 11,
    JIT_CACHE_MODE = 14,
    JIT_SYMBOL_COUNT = 19,
    JIT_MIN_CTAS = 31,
    JIT_MAX_THREADS = 32,
};

enum jit_cache_mode { JIT_CACHE_DEFAULT, JIT_CACHE_L2_ONLY, JIT_CACHE_L1 };

/* The value of an option that is a number, which CUDA passes in the place of a pointer. */
static unsigned number_in(const void *value)
{
    return (unsigned)(uintptr_t)value;
}

PRINTF_LIKE(2) static void add_ptxas_option(struct jit_settings *settings, const char *format, ...)
{
    size_t length = strlen(settings->options);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(settings->options + length, sizeof settings->options - length, format, arguments);
    va_end(arguments);
}

/* Adds ptxas's form of an option to the settings, if it is one that changes the code. */
static void take_code_option(struct jit_settings *settings, enum jit_option option, unsigned value)
{
    if (option == JIT_MAX_REGISTERS)
        add_ptxas_option(settings, " -maxrregcount %u", value);
    else if (option == JIT_MIN_CTAS)
        add_ptxas_option(settings, " -minnctapersm %u", value);
    else if (option == JIT_MAX_THREADS)
        add_ptxas_option(settings, " -maxntid %u", value);
    else if (option == JIT_OPTIMIZATION_LEVEL && value == 0)
        add_ptxas_option(settings, " -O0");
    else if (option == JIT_DEBUG_INFO && value)
        add_ptxas_option(settings, " -g");
    else if (option == JIT_CACHE_MODE && value != JIT_CACHE_DEFAULT)
        add_ptxas_option(settings, " -dlcm %s", value == JIT_CACHE_L2_ONLY ? "cg" : "ca");
}

/* Puts as much of a message as fits in the program's log, and reports its length. */
static void write_log(struct jit_log log, struct text message)
{
    size_t length = log.text && log.capacity ? MIN(message.length, log.capacity - 1) : 0;
    if (log.text && log.capacity) {
        memcpy(log.text, message.start, length);
        log.text[length] = '\0';
    }
    if (log.length)
        *log.length = (void *)length;
}

enum status jit_take_options(struct jit *jit, unsigned count, const int *options, void **values)
{
    if (count && (!options || !values))
        return STATUS_INVALID_VALUE;
    struct jit_log info = {0}, errors = {0};
    for (unsigned i = 0; i < count; i++) {
        struct jit_log *log = options[i] <= JIT_INFO_LOG_BYTES ? &info : &errors;
        switch (options[i]) {
        case JIT_INFO_LOG:
        case JIT_ERROR_LOG: log->text = values[i]; break;
        case JIT_INFO_LOG_BYTES:
        case JIT_ERROR_LOG_BYTES:
            log->capacity = number_in(values[i]);
            log->length = &values[i];
            break;
        case JIT_WALL_TIME: values[i] = NULL; break;
        case JIT_SYMBOL_COUNT:
            if (number_in(values[i]))
                return unsupported("giving the addresses of a module's symbols");
            break;
        default: take_code_option(&jit->settings, (enum jit_option)options[i], number_in(values[i]));
        }
    }
    write_log(info, text_of(""));
    write_log(errors, text_of(""));
    if (errors.text)
        jit->log = errors;
    return STATUS_OK;
}

struct jit_settings jit_settings_for(const struct jit *jit, bool is_fat_binary)
{
    const char *forced = getenv("CUDA_FORCE_PTX_JIT");
    struct jit_settings settings = jit->settings;
    settings.magic = JIT_SETTINGS_MAGIC;
    settings.forces_ptx = is_fat_binary && forced && strcmp(forced, "1") == 0;
    return settings;
}

/* Sends an image without putting settings before it. */
static enum status send_as_it_is(const struct jit *jit, struct command command, const char *name, struct image image,
                                 struct reply *reply)
{
    char *reason = NULL;
    command.kind = COMMAND_LOAD_MODULE;
    command.payload_bytes = (uint32_t)strnlen(name, MAX_PAYLOAD_BYTES);
    enum status status = send_with_buffer(command, name, image.bytes, image.size, reply, (void **)&reason);
    if (status != STATUS_OK && reason)
        write_log(jit->log, (struct text){reason, reply->payload_bytes});
    free(reason);
    return status;
}

enum status jit_send(const struct jit *jit, struct command command, const char *name, struct image image,
                     struct reply *reply)
{
    struct jit_settings settings =
        jit_settings_for(jit, image.size >= sizeof(uint32_t) && image_is_fat_binary(image.bytes));
    if (!settings.forces_ptx && !settings.options[0])
        return send_as_it_is(jit, command, name, image, reply);
    struct image whole = {.bytes = malloc(sizeof settings + image.size), .size = sizeof settings + image.size};
    if (!whole.bytes)
        return STATUS_OUT_OF_MEMORY;
    memcpy(mempcpy(whole.bytes, &settings, sizeof settings), image.bytes, image.size);
    enum status status = send_as_it_is(jit, command, name, whole, reply);
    free(whole.bytes);
    return status;
}
