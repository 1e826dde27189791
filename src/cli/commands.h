/* The subcommands of `heddle`. Each is in the file of its name. main.c calls one with the arguments from its name on,
 * and it returns the exit status. */
#pragma once

/* Runs a program on a simulated GPU. */
int run_command(int argc, char **argv);

/* Runs one kernel of a PTX file, with no host code. */
int launch_command(int argc, char **argv);

/* Runs the launches of a capture. */
int replay_command(int argc, char **argv);

/* Runs a Linux guest that has the GPU as a PCI device. */
int fs_command(int argc, char **argv);

/* Runs programs on each combination of some hardware settings. */
int sweep_command(int argc, char **argv);

/* Measures the network alone. */
int noc_command(int argc, char **argv);

/* Lists a file's kernels, or prints one as it will run. */
int inspect_command(int argc, char **argv);

/* Writes an HTML page that explains some results. */
int report_command(int argc, char **argv);

/* Fits a hardware description to the host's GPU. */
int calibrate_command(int argc, char **argv);

/* Lists, shows, checks or imports hardware descriptions. */
int config_command(int argc, char **argv);
