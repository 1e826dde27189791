/* Linux's driver for Heddle's GPU. A machine has one, and it stays for good, since it is also the machine's clock. */
#pragma once

#include "protocol/guest.h"

#include <linux/interrupt.h>
#include <linux/pci.h>

/* rings.c */
int rings_start(struct pci_dev *pci, struct heddle_registers __iomem *registers, void __iomem *doorbell);
void rings_stop(struct pci_dev *pci);
irqreturn_t rings_interrupt(int irq, void *unused);

enum patience { UNTIL_KILLED, UNTIL_DONE };

/* Stamps a command and sends it. With a `completion` it waits for that; `reply_payload` may be null. Gives 0 or an
 * error number, which says nothing of the completion's status. */
int rings_call(struct heddle_command *command, const void *payload, struct heddle_completion *completion,
               void *reply_payload, enum patience patience);

/* clock.c */
int clock_start(struct heddle_registers __iomem *registers);
u64 clock_now(void);
/* The time for a command that is about to be sent. The clock then waits for the device until that has read up to `end`.
 */
u64 clock_stamp(u32 end);
void clock_wait_until(u64 time_ns);

/* pinning.c */
/* The memory that one client has registered. */
struct pins {
    struct mutex lock;
    struct xarray by_start;
};

void pins_init(struct pins *pins);
/* Carries out GUEST_PIN, or else GUEST_UNPIN. */
int pins_control(struct pins *pins, u32 context, bool adds, const void __user *argument);
/* Unpins all, once the context is closed. */
void pins_release(struct pins *pins);

/* files.c */
int files_start(void);
