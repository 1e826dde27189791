#include "cuda/refusals.h"

#include "cuda/driver/driver.h"

EXPORT enum status heddle_note_launch(enum status status)
{
    return status;
}
