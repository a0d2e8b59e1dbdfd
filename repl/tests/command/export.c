#define _DEFAULT_SOURCE
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Memory that ends where a page without access begins. */
void *guarded(size_t bytes) {
    size_t page = 1 << 16, room = (bytes + page - 1) / page * page;
    char *start = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + page, room, PROT_READ | PROT_WRITE)) abort();
    return start + page + room - bytes;
}

double *doubles(size_t count) { return guarded(count * sizeof(double)); }

double *ramp(size_t count) {
    double *x = doubles(count);
    for (size_t k = 0; k < count; k++) x[k] = 1.0 / (k + 2);
    return x;
}

void show(const double *x, size_t count) {
    for (size_t k = 0; k < count; k++) printf("%s%.17g", k ? ", " : "[", x[k]);
    puts("]");
}

void list(const int64_t *x, size_t count) {
    for (size_t k = 0; k < count; k++) printf("%s%d", k ? ", " : "[", (int)x[k]);
    puts("]");
}

