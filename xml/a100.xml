<?xml version="1.0" encoding="UTF-8"?>
<!-- NVIDIA A100 (SXM, 80 GB). v100.xml explains the marks [spec], [fitted] and [estimate]. -->
<gpu format="1" name="a100" extends="v100" compute-capability="8.0">
  <!-- PCIe 4.0 x16 [estimate] -->
  <host link-bandwidth="24 GB/s"/>

  <!-- Counts, sizes, lanes and the clock [spec]; the L1's latency [fitted]; shared memory's latency [estimate] -->
  <sm count="108" clock="1410 MHz">
    <tensor lanes="8"/>
    <shared carve-outs="0 KiB, 8 KiB, 16 KiB, 32 KiB, 64 KiB, 100 KiB, 132 KiB, 164 KiB" reserved="1 KiB"
            granule="128 B" latency="23"/>
    <l1 size="192 KiB" latency="33"/>
  </sm>

  <noc clock="1410 MHz"/>

  <!-- Size, and 5120 bytes a cycle in all [spec]; latency [fitted], to the nearer half of the card's L2 -->
  <l2 size="40 MiB" slices="80" clock="1410 MHz" latency="159"/>

  <!-- Five stacks of HBM2e, 2039 GB/s [spec]; latency [fitted]; timings, the V100's in nanoseconds [estimate] -->
  <dram size="80 GiB" channels="40" clock="1593 MHz" latency="288">
    <timing cl="22" cwl="7" rcd="22" rp="22" ras="51" rrd="4" rtp="7" wr="22" wtr="7"/>
  </dram>
</gpu>
