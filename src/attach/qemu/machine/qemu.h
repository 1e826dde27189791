/* A guest in stock QEMU. All that is particular to QEMU is behind this. */
#pragma once

#include "base/formats/archive.h"

#include <heddle/device.h>
#include <sys/types.h>

/* What a restored guest must have as it was. */
struct machine {
    uint64_t memory_bytes;
    bool uses_kvm, has_network, has_disk;
};

struct boot_files {
    int kernel, initramfs; /* descriptors; -1 for a guest that is restored */
    const char *disk;
    const char *out; /* the folder of the log */
};

struct qemu {
    struct machine machine;
    pid_t process; /* 0 if there is none */
    int memory_file, register_file, saved_state;
    int doorbell, interrupt; /* eventfds */
    int bus_socket;
    FILE *monitor;            /* readable when QEMU has something to say, or has gone */
    uint64_t register_window; /* its physical address, in a guest that is being restored */
    uint8_t *memory;
    volatile struct heddle_registers *registers;
};

bool qemu_can_use_kvm(void);

/* Makes the guest's memory and the device's window. After a failure it must still be destroyed. */
bool qemu_create(struct qemu *qemu, struct machine machine, struct error *error);
void qemu_destroy(struct qemu *qemu);

/* Boots the guest, or resumes it if `qemu_archive` has loaded one. */
bool qemu_start(struct qemu *qemu, const struct boot_files *files, struct error *error);

/* For a readable monitor. False if QEMU has gone. */
bool qemu_is_alive(struct qemu *qemu);

bool qemu_pause(struct qemu *qemu, struct error *error);
bool qemu_resume(struct qemu *qemu, struct error *error);

/* Saves a paused guest, or loads one before it is started. */
void qemu_archive(struct qemu *qemu, struct archive *archive);

/* Where the guest's physical addresses lie in its memory's file; NEVER unless all of them are memory. */
uint64_t qemu_locate(const struct qemu *qemu, uint64_t address, uint64_t bytes);
