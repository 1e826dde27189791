/* Texture and surface objects. The program's handle for one is the address of its descriptor in device memory
 * (protocol/texture.h). That allocation's tag names an OBJECT_TEXTURE, which keeps what the program asked for. */
#pragma once

/* Destroys a texture or a surface, given its handle in the table of objects. Programs destroy one right after the
 * launch that uses it, so its descriptor is freed only once the queued work is done. */
void texture_destroy_object(void *handle);
