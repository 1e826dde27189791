# Draws docs/reference/accuracy.svg from docs/reference/accuracy.csv.
set terminal svg size 1000,560 font "sans,12" background "white"
set output "accuracy.svg"
set datafile separator ","
set multiplot layout 2,3 title "Lines: the card. Rings: Heddle."
set key left top
set grid
set logscale x 2
set yrange [0:*]
gpus = "v100 a100 gh200"
kinds = "write read scale"
only(gpu, kind, column) = strcol(1) eq gpu && word(strcol(2), 1) eq kind ? column(column) : NaN
setting(n) = real(word(strcol(2), n) . ".0")
set datafile missing NaN

set xlabel "buffer, KiB"
set ylabel "cycles for each load"
set xtics 16
do for [gpu in gpus] {
    set title gpu . ": latency"
    plot "accuracy.csv" skip 1 using (setting(2)):(only(gpu, "latency", 3)) with lines linecolor 1 notitle, \
         "" skip 1 using (setting(2)):(only(gpu, "latency", 4)) with points linecolor 1 pointtype 6 notitle
}

set xlabel "threads on each SM"
set ylabel "GB/s"
set xtics 4
do for [gpu in gpus] {
    set title gpu . ": stream"
    plot for [k = 1:3] "accuracy.csv" skip 1 using (setting(2) * setting(3)):(only(gpu, word(kinds, k), 3)) \
             with lines linecolor k + 1 title word(kinds, k), \
         for [k = 1:3] "" skip 1 using (setting(2) * setting(3)):(only(gpu, word(kinds, k), 4)) \
             with points linecolor k + 1 pointtype 6 notitle
}
