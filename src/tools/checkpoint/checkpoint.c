/* The order of the calls here is the format. A change needs a new version, and must go on loading the old. */
#include "tools/checkpoint/checkpoint.h"

#include "attach/port/port_state.h"
#include "device/archive.h"
#include "device/lifecycle.h"
#include "device/queues/host_callbacks.h"
#include "device/run.h"

static void archive_client(struct archive *archive, struct port_client *client)
{
    struct error error;
    if (archive->is_loading && !(client->context = context_open(client->port->system, &client->client, &error))) {
        archive_fail(archive, "%s", error.message);
        return;
    }
    context_archive(archive, client->context);
    archive_require(archive, port_lend_system(client));
    client->awaited = host_callback_is_awaited(client->context);
    uint64_t count = archive_number(archive, client->shared_pages.count);
    for (size_t i = 0; i < count && !archive->has_failed; i++) {
        struct shared_page page = archive->is_loading ? (struct shared_page){0} : client->shared_pages.items[i];
        ARCHIVE(archive, page.device_address);
        ARCHIVE(archive, page.system_address);
        archive_require(archive, !archive->is_loading || port_share_page(client, page, false) == STATUS_OK);
    }
}

void port_archive(struct port *port, struct archive *archive)
{
    struct heddle_registers drivers = *port->registers;
    system_archive(archive, port->system);
    archive_bytes(archive, &drivers, sizeof drivers);
    archive_bytes(archive, &port->own, sizeof port->own);
    archive_require(archive, port->own.state != HEDDLE_RUNNING || port->own.ring_bytes >= HEDDLE_LEAST_RING_BYTES);
    ARCHIVE(archive, port->driver_ps);
    for (size_t i = 0; i < MAX_PORT_CONTEXTS; i++)
        if (archive_number(archive, port->clients[i].context != NULL) && !archive->has_failed)
            archive_client(archive, port_client_at(port, i));
    ARCHIVE(archive, port->system->contexts_opened);
    if (archive->is_loading)
        *port->registers = drivers;
}

bool port_is_drained(const struct port *port)
{
    return system_is_idle(port->system) && !port->backlog.length && !port->closings.count;
}
