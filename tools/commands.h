// The subcommands, one file each. `argv[0]` is "flamewalk NAME"; the result is the exit status.
// Options are parsed with argp.
#pragma once

int record_main(int argc, char **argv);
int top_main(int argc, char **argv);
int report_main(int argc, char **argv);
int flame_main(int argc, char **argv);
int export_main(int argc, char **argv);
int annotate_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int compare_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
