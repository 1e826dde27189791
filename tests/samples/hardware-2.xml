<?xml version="1.0" encoding="UTF-8"?>
<gpu format="2" name="uneven" compute-capability="8.0" concurrent-kernels="128" launch-latency="700 ns" kernel-set-up="1450 ns" first-set-up="0 ps" child-launch-latency="5 us" pending-launches="2048" ctas-per-cycle="1" cta-scheduler="round-robin" static-power="32300 mW">
  <host call-time="2 us" link-bandwidth="24 GB/s" copy-latency="2 us" register-latency="10 ns" dma-burst="256 B"/>
  <sm count="12" clock="1410 MHz" scheduler="gto" sub-cores="4" max-warps="64" max-ctas="32" registers="65536" register-granule="256" register-banks="2" bank-imbalance="1.20" warp-launch-interval="6" cta-launch-latency="275" branch-latency="12" guard-latency="9" special-register-latency="24" barrier-latency="20" constant-latency="27" texture-latency="60" static-power="283 mW">
    <int lanes="16" latency="4" energy="456 pJ"/>
    <fp32 lanes="16" latency="4" energy="912 pJ"/>
    <fp64 lanes="8" latency="8" sharers="1" energy="1824 pJ"/>
    <sfu lanes="4" latency="18" energy="1824 pJ"/>
    <tensor lanes="8" latency="24" energy="1434 pJ"/>
    <lsu lanes="8" queue="32" sub-core-queue="4" operand-latency="1"/>
    <instruction-cache size="128 KiB" miss-latency="200" prefetch="8"/>
    <constant-cache size="2 KiB" miss-latency="62"/>
    <tlb entries="64" miss-latency="36"/>
    <shared carve-outs="0 B, 8 KiB, 16 KiB, 32 KiB, 64 KiB, 100 KiB, 132 KiB, 164 KiB" reserved="1 KiB" granule="128 B" banks="32" latency="23" remote-latency="160" try-wait="2000" energy="1628 pJ"/>
    <l1 size="192 KiB" ways="8" latency="33" miss-queue="256" write-allocate="false" replacement="lru" energy="407 pJ"/>
  </sm>
  <noc topology="crossbar" radix="auto" dimensions="2" concentration="1" routing="dimension-order" flit="64 B" clock="1800 MHz" endpoint-queue="8" energy="150 fJ">
    <router kind="input-queued" vcs="4" vc-depth="8" allocator="islip" input-speedup="1" output-speedup="1" internal-speedup="1" speculative="false" routing-delay="0" vc-alloc-delay="1" sw-alloc-delay="1" st-prepare-delay="0" st-final-delay="1" credit-delay="1"/>
    <link latency="1"/>
  </noc>
  <l2 size="40 MiB" slices="11" clock="1100 MHz" ways="16" width="64 B" write-width="32 B" latency="127" atomic-interval="1" miss-queue="192" partitions="2" crossing-latency="154" keeps-copies="false" writes="write-back" replacement="lru" mapping="hashed" energy="1206 pJ"/>
  <dram size="80 GiB" location="internal" base="0x0" channels="40" clock="1512 MHz" width="32 B" banks="32" bank-groups="8" burst="64 B" row-bus="true" refresh-by-bank="true" row="2 KiB" interleave="256 B" queue="64" write-batch="62" write-tail="4" latency="182" scheduler="fr-fcfs" mapping="hashed" energy="3356 pJ" row-energy="1818 pJ">
    <timing cl="21" cwl="7" rcd="21" rp="21" ras="48" rrd="4" rtp="7" wr="21" wtr="7" rtw="4" ccd-l="2" rrd-l="6" wtr-l="11" faw="16" refi="5897" rfc="360"/>
  </dram>
</gpu>
