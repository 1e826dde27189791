/* What a Linux guest adds to the device's interface: its driver's ioctls, and the services that it gets from the
 * host. Checkpoints hold guests that speak this, so numbers and layouts stay as they are. The kernel driver includes it
 * too. */
#pragma once

#include <heddle/device.h>
#include <linux/ioctl.h>

#define GUEST_DEVICE "/dev/heddle"

/* The driver fills in the stamp and the context. With any tag but 0 it waits for the completion. */
struct guest_call {
    struct heddle_command command;
    uint64_t payload;
    uint64_t reply_payload; /* room for the largest, or 0 */
    struct heddle_completion completion;
};

#define GUEST_CALL _IOWR('H', 0xD1, struct guest_call)

/* The bytes of a registration, whose pages the driver pins and shows to the device. Unpinning needs only the start. */
struct guest_pin {
    uint64_t start, bytes, writes;
};

#define GUEST_PIN _IOW('H', 0xD2, struct guest_pin)
#define GUEST_UNPIN _IOW('H', 0xD3, struct guest_pin)

/* The `handle` of a HEDDLE_PLATFORM command. Arguments are its first word and its payload. */
enum guest_service {
    SERVICE_PRINT,        /* the payload, on standard output for 1 and standard error for 2 */
    SERVICE_DESCRIBE_RUN, /* gives an enum guest_task, and a terminal's rows and columns */
    SERVICE_READ_SCRIPT,  /* from an offset */
    SERVICE_READ_SHARE,   /* gives the next struct file_piece, or nothing; for 1 it starts again */
    SERVICE_WRITE_SHARE,  /* a struct file_piece; for 1, only of a file that the host lacks */
    SERVICE_WRITE_RESULT, /* the same, beside the results */
    SERVICE_AWAIT_ORDER,  /* gives an enum guest_order, and says that the last one has been carried out */
    SERVICE_EXIT,         /* with a status */
    SERVICE_CHECKPOINT,
};

enum guest_task { TASK_SCRIPT, TASK_SHELL, TASK_SHELL_ON_TERMINAL };

enum guest_order {
    ORDER_TAKE_INPUT,   /* the payload is for the shell; an empty one is the end */
    ORDER_SEND_CHANGES, /* of the share, as far as they are quick to find */
    ORDER_SEND_ALL_CHANGES,
    ORDER_FINISH, /* end all programs, and then send all changes */
};
