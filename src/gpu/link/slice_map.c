#include "gpu/link/slice_map.h"

struct slice_map slice_map_of(const struct l2_config *config, const struct mapping *mapping)
{
    uint32_t partitions = l2_partitions(config);
    uint64_t lines_in_slice = config->size_bytes / config->slices / LINE_BYTES;
    return (struct slice_map){.mapping = mapping,
                              .partitions = partitions,
                              .slices_each = (uint32_t)config->slices / partitions,
                              .left_over = (uint32_t)config->slices % partitions,
                              .sets = (uint32_t)ceil_div(lines_in_slice, config->ways)};
}

static uint32_t first_slice_in_partition(const struct slice_map *map, uint32_t partition)
{
    return partition * map->slices_each + MIN(partition, map->left_over);
}

uint32_t partition_of_slice(const struct slice_map *map, uint32_t slice)
{
    uint32_t partition = map->partitions - 1;
    while (first_slice_in_partition(map, partition) > slice)
        partition--;
    return partition;
}

/* The lines of each set take the partitions in turn. */
uint32_t home_partition(const struct slice_map *map, uint64_t line)
{
    if (map->partitions == 1)
        return 0;
    uint64_t block = line / map->slices_each;
    return (uint32_t)((map->mapping->bin(block, map->sets) + block / map->sets) % map->partitions);
}

uint32_t slice_of_line(const struct slice_map *map, uint32_t partition, uint64_t line)
{
    return first_slice_in_partition(map, partition) + map->mapping->bin(line, slices_in_partition(map, partition));
}
