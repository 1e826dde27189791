/* Passes file descriptors over a Unix socket. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

/* The buffer of a control message that carries a few descriptors. */
union descriptor_message {
    char space[64];
    size_t alignment;
};

/* Sends some bytes, and `file_count` descriptors with them. Returns whether all was sent. */
static inline bool socket_send(int socket, const void *data, size_t bytes, const int *files, size_t file_count)
{
    union descriptor_message control = {{0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, bytes}, .msg_iovlen = 1};
    if (file_count) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(file_count * sizeof *files);
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(file_count * sizeof *files), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), files, file_count * sizeof *files);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)bytes;
}
