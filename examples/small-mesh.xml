<?xml version="1.0" encoding="UTF-8"?>
<!-- A small GPU on a mesh. All that it does not say is as on the A100. -->
<gpu format="1" name="small-mesh" extends="a100">
  <sm count="16" clock="1410 MHz" scheduler="gto">
    <l1 size="64 KiB"/>
  </sm>
  <noc topology="mesh" radix="8" dimensions="2" routing="dimension-order" flit="64 B" concentration="1">
    <router vcs="4" vc-depth="8" input-speedup="1" output-speedup="1"
            routing-delay="1" vc-alloc-delay="1" sw-alloc-delay="1"
            st-prepare-delay="0" st-final-delay="1" credit-delay="1"/>
    <link latency="1"/>
  </noc>
  <l2 size="4 MiB" slices="16"/>
  <dram channels="8" clock="1215 MHz"/>
</gpu>
