<?xml version="1.0" encoding="UTF-8"?>
<!-- NVIDIA H100 (SXM, 80 GB). v100.xml explains the marks [spec], [fitted] and [estimate].
     The fitted values come from a GH200, which has the same SM. -->
<gpu format="1" name="h100" extends="a100" compute-capability="9.0">
  <!-- PCIe 5.0 x16 [estimate] -->
  <host link-bandwidth="50 GB/s"/>

  <!-- Counts, sizes, lanes and the clock [spec]; the L1's latency [fitted] -->
  <sm count="132" clock="1980 MHz">
    <fp32 lanes="32"/>
    <fp64 lanes="16"/>
    <tensor lanes="16"/>
    <shared carve-outs="0 KiB, 8 KiB, 16 KiB, 32 KiB, 64 KiB, 100 KiB, 132 KiB, 164 KiB, 196 KiB, 228 KiB"/>
    <l1 size="256 KiB" latency="32"/>
  </sm>

  <noc clock="1980 MHz"/>

  <!-- Size [spec]; latency [fitted], to the nearer half of the card's L2 -->
  <l2 size="50 MiB" clock="1980 MHz" latency="234"/>

  <!-- Five stacks of HBM3, 3352 GB/s [spec]; latency [fitted]; timings, the V100's in nanoseconds [estimate] -->
  <dram channels="80" clock="2619 MHz" width="16 B" row="1 KiB" latency="335">
    <timing cl="36" cwl="12" rcd="36" rp="36" ras="84" rrd="7" rtp="12" wr="36" wtr="12"/>
  </dram>
</gpu>
