<?xml version="1.0" encoding="UTF-8"?>
<gpu format="1" name="small-mesh" compute-capability="8.0" concurrent-kernels="128" launch-latency="2 us" cta-scheduler="round-robin">
  <host call-time="2 us" link-bandwidth="24 GB/s" copy-latency="2 us"/>
  <sm count="16" clock="1410 MHz" scheduler="gto" sub-cores="4" max-warps="64" max-ctas="32" registers="65536" register-granule="256" cta-launch-latency="50" branch-latency="8" barrier-latency="20" constant-latency="12">
    <int lanes="16" latency="4"/>
    <fp32 lanes="16" latency="4"/>
    <fp64 lanes="8" latency="8"/>
    <sfu lanes="4" latency="18"/>
    <tensor lanes="8" latency="24"/>
    <lsu lanes="8" queue="32"/>
    <shared carve-outs="0 B, 8 KiB, 16 KiB, 32 KiB, 64 KiB, 100 KiB, 132 KiB, 164 KiB" reserved="1 KiB" granule="128 B" banks="32" latency="23"/>
    <l1 size="64 KiB" ways="8" latency="33" miss-queue="256" replacement="lru"/>
  </sm>
  <noc topology="mesh" radix="8" dimensions="2" concentration="1" routing="dimension-order" flit="64 B" clock="1410 MHz" endpoint-queue="8">
    <router vcs="4" vc-depth="8" allocator="islip" input-speedup="1" output-speedup="1" routing-delay="1" vc-alloc-delay="1" sw-alloc-delay="1" st-prepare-delay="0" st-final-delay="1" credit-delay="1"/>
    <link latency="1"/>
  </noc>
  <l2 size="4 MiB" slices="16" clock="1410 MHz" ways="16" width="64 B" latency="159" atomic-interval="1" miss-queue="192" replacement="lru" mapping="hashed"/>
  <dram size="80 GiB" channels="8" clock="1215 MHz" width="32 B" banks="32" row="2 KiB" interleave="512 B" queue="64" latency="288" scheduler="fr-fcfs" mapping="hashed">
    <timing cl="22" cwl="7" rcd="22" rp="22" ras="51" rrd="4" rtp="7" wr="22" wtr="7"/>
  </dram>
</gpu>
