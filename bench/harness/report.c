/* The command line, the table and the JSON. */
#include <ftw.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <idtally/status.h>

#include "harness/settings.h"

bench_settings bench_chosen = {.round_ms = 20};

static char **filters;
static int filter_count;
static FILE *json;
static unsigned rows;
static char scratch[256];

[[noreturn]] static void usage(const char *program, int status) {
    fprintf(status ? stderr : stdout,
            "usage: %s [options] [word...]\n"
            "Runs the rows whose names hold one of the words, or all rows.\n"
            "  --threads N   threads for the concurrent rows\n"
            "  --rounds N    rounds to take the median of (7, or 21 in a row with a target)\n"
            "  --round-ms N  length of a round (20)\n"
            "  --quick       small inputs and one short round: checks results, not times\n"
            "  --json FILE   also write the rows as JSON\n",
            program);
    exit(status);
}

static unsigned number_up_to(long most, const char *program) {
    char *end;
    long number = strtol(optarg, &end, 10);
    if (*end || number < 1 || number > most) {
        fprintf(stderr, "%s: '%s' is not a number from 1 to %ld\n", program, optarg, most);
        exit(2);
    }
    return (unsigned)number;
}

void bench_start(int argc, char **argv) {
    static const struct option options[] = {{"threads", 1, 0, 't'},
                                            {"rounds", 1, 0, 'r'},
                                            {"round-ms", 1, 0, 'm'},
                                            {"quick", 0, 0, 'q'},
                                            {"json", 1, 0, 'j'},
                                            {"help", 0, 0, 'h'},
                                            {0, 0, 0, 0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 't') {
            bench_chosen.threads = number_up_to(256, argv[0]);
        } else if (option == 'r') {
            bench_chosen.rounds = number_up_to(99, argv[0]);
        } else if (option == 'm') {
            bench_chosen.round_ms = number_up_to(60000, argv[0]);
        } else if (option == 'q') {
            bench_chosen = (bench_settings){bench_chosen.threads, 1, 1, true};
        } else if (option != 'j') {
            usage(argv[0], option == 'h' ? 0 : 2);
        } else if (!(json = fopen(optarg, "we"))) {
            perror(optarg);
            exit(2);
        }
    }
    filters = argv + optind;
    filter_count = argc - optind;
}

uint64_t bench_scale(uint64_t quick, uint64_t full) {
    return bench_chosen.quick ? quick : full;
}

bool bench_wanted(const char *name) {
    for (int i = 0; i < filter_count; i++)
        if (strstr(name, filters[i]))
            return true;
    return filter_count == 0;
}

void bench_progress(const char *name, unsigned round, unsigned rounds) {
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K%s: round %u of %u\r", name, round, rounds);
}

static void write_text(const char *before, const char *field, const char *text) {
    fprintf(json, "%s\"%s\": \"", before, field);
    for (; *text; text++)
        fprintf(json, *text == '"' || *text == '\\' || (unsigned char)*text < ' ' ? "\\u%04x" : "%c", *text);
    fputc('"', json);
}

static void begin_row(const char *name) {
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    if (rows == 0)
        printf("%-52s %12s %-5s %12s %8s %7s  %s\n", "routine", "idtally", "", "peer", "ratio", "target", "");
    printf("%-52s ", name);
    if (json)
        write_text(rows ? ",\n{" : "[\n{", "name", name);
    rows++;
}

static void end_row(void) {
    putchar('\n');
    fflush(stdout);
    if (json) {
        fputs(bench_chosen.quick ? ", \"quick\": true}" : "}", json);
        fflush(json);
    }
}

void bench_report(const char *name, const char *unit, double ours, const char *peer_name, double peer,
                  double target) {
    begin_row(name);
    printf("%12.2f %-5s", ours, unit);
    if (json)
        fprintf(json, ", \"unit\": \"%s\", \"ours\": %.6g", unit, ours);
    if (peer_name) {
        double ratio = ours > 0 ? peer / ours : 0; /* JSON has no infinity */
        char goal[16] = "";
        if (target > 0)
            snprintf(goal, sizeof goal, "%.3gx", target);
        printf(" %12.2f %7.2fx %7s  %s%s", peer, ratio, goal, peer_name, ratio < target ? "  (missed)" : "");
        if (json) {
            write_text(", ", "peer_name", peer_name);
            fprintf(json, ", \"peer\": %.6g, \"ratio\": %.4g, \"target\": %g", peer, ratio, target);
        }
    }
    end_row();
}

void bench_skip(const char *name, const char *reason) {
    if (!bench_wanted(name))
        return;
    begin_row(name);
    printf("skipped: %s", reason);
    if (json)
        write_text(", ", "skipped", reason);
    end_row();
}

static int ascending(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

void bench_report_latency(const char *name, uint32_t *samples_ns, size_t count) {
    static const double percentiles[] = {50, 99, 99.9};
    qsort(samples_ns, count, sizeof *samples_ns, ascending);
    for (size_t i = 0; i < 3; i++) {
        char label[128];
        snprintf(label, sizeof label, "%s/p%g", name, percentiles[i]);
        bench_report(label, "ns", samples_ns[(size_t)((double)count * percentiles[i] / 100)], NULL, 0, 0);
    }
}

const char *bench_path(const char *name) {
    static unsigned serial;
    if (!*scratch) {
        const char *folder = getenv("TMPDIR");
        snprintf(scratch, sizeof scratch, "%s/idtally-bench-XXXXXX", folder ? folder : "/tmp");
        bench_check(mkdtemp(scratch));
    }
    char *path;
    bench_check(asprintf(&path, "%s/%u-%s", scratch, serial++, name) > 0);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int bench_finish(void) {
    if (*scratch)
        nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (!json)
        return 0;
    fputs(rows ? "\n]\n" : "[]\n", json);
    return fclose(json) == 0 ? 0 : 1;
}

void bench_abort(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: wrong result: %s is false; last error: %s\n", file, line, condition,
            idt_last_error());
    _exit(1);
}
