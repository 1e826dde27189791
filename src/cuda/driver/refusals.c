#include "cuda/refusals.h"

#include "cuda/driver/driver.h"

EXPORT enum status heddle_note_launch(enum status status)
{
    if (status == STATUS_OK || status == STATUS_UNLOADING || !connection_is_open())
        return status;
    struct command command = {.kind = COMMAND_CONTROL, .control = {CONTROL_LAUNCH_FAILED, status}};
    device_call_regardless(command, &(struct reply){0});
    return status;
}
