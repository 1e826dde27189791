/* stats.txt, in gem5's format: a block for each dump, and a last one for the time since the last reset. */
#pragma once

#include "results/files/outcome.h"

#include <stdio.h>

/* Writes the block of one dump. */
void write_dump_block(FILE *stream, const struct outcome *outcome, const struct period *dump);

/* Writes the block that ends the file. */
void write_last_block(FILE *stream, const struct outcome *outcome);

/* Writes the blocks of all of an outcome's dumps. It is a file_writer. */
void write_dump_blocks(FILE *stream, const void *outcome);

/* Writes the whole file for an outcome. It is a file_writer. */
void write_stats_text(FILE *stream, const void *outcome);
