/* HCCL for ranks on one machine. Each collective is an all-gather through files in a folder that rank 0 makes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 5 };
enum { SUM, PRODUCT, MAX, MIN };
enum { INT32 = 2, FLOAT32 = 4, INT64 = 5 };
static const int SIZES[] = {1, 2, 4, 2, 4, 8, 8, 1, 2, 4, 8, 2}; /* of each HcclDataType */

typedef struct { char folder[256]; uint32_t ranks, rank, calls; } Comm;

int HcclGetRootInfo(char *folder) {
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof(((Comm *)0)->folder), "%s/hccl-XXXXXX", temporary ? temporary : "/tmp");
    return mkdtemp(folder) ? OK : NOT_SUPPORTED;
}

int HcclCommInitRootInfo(uint32_t ranks, const char *folder, uint32_t rank, Comm **made) {
    Comm *comm = *made = calloc(1, sizeof(Comm));
    strcpy(comm->folder, folder);
    comm->ranks = ranks;
    comm->rank = rank;
    return OK;
}
int HcclCommInitRootInfoConfig(uint32_t ranks, const char *folder, uint32_t rank, void *config, Comm **made) {
    return HcclCommInitRootInfo(ranks, folder, rank, made);
}
int HcclCommDestroy(Comm *comm) { rmdir(comm->folder); return OK; }
int HcclGetCommAsyncError(Comm *comm, int *error) { return *error = OK; }

/* Every rank's bytes, in order. There is a file for each pair of ranks, which its reader deletes. */
static char *gather(Comm *comm, const void *own, size_t size) {
    char *all = malloc(size * comm->ranks + 1), name[300], draft[310];
    comm->calls++;
    for (uint32_t other = 0; other < comm->ranks; other++) {
        snprintf(name, sizeof name, "%s/%u-%u-%u", comm->folder, comm->calls, comm->rank, other);
        snprintf(draft, sizeof draft, "%s.draft", name);
        FILE *file = fopen(draft, "w");
        fwrite(own, 1, size, file);
        fclose(file);
        rename(draft, name);
    }
    for (uint32_t other = 0; other < comm->ranks; other++) {
        FILE *file;
        snprintf(name, sizeof name, "%s/%u-%u-%u", comm->folder, comm->calls, other, comm->rank);
        while (!(file = fopen(name, "r"))) usleep(1000);
        fread(all + other * size, 1, size, file);
        fclose(file);
        unlink(name);
    }
    return all;
}

static int deliver(void *to, char *all, size_t offset, size_t size) {
    memcpy(to, all + offset, size);
    free(all);
    return OK;
}

int HcclAllGather(void *own, void *to, uint64_t count, int type, Comm *comm) {
    size_t size = count * SIZES[type];
    return deliver(to, gather(comm, own, size), 0, size * comm->ranks);
}

int HcclBroadcast(void *buffer, uint64_t count, int type, uint32_t root, Comm *comm) {
    size_t size = count * SIZES[type];
    return deliver(buffer, gather(comm, buffer, size), root * size, size);
}

#define REDUCE(Type) \
    for (uint64_t i = count; i < count * comm->ranks; i++) { \
        Type *total = (Type *)all + i % count, next = ((Type *)all)[i]; \
        *total = op == SUM ? *total + next : op == PRODUCT ? *total * next : (op == MAX) == (next > *total) ? next : *total; \
    }

/* The result is at the start. Like HCCL, this has no float64; unlike it, no 8-bit or 16-bit types either. */
static char *reduce(Comm *comm, void *own, uint64_t count, int type, int op) {
    if (type != INT32 && type != FLOAT32 && type != INT64) return NULL;
    char *all = gather(comm, own, count * SIZES[type]);
    if (type == INT32) REDUCE(int32_t)
    if (type == INT64) REDUCE(int64_t)
    if (type == FLOAT32) REDUCE(float)
    return all;
}

int HcclAllReduce(void *own, void *to, uint64_t count, int type, int op, Comm *comm) {
    char *all = reduce(comm, own, count, type, op);
    return all ? deliver(to, all, 0, count * SIZES[type]) : NOT_SUPPORTED;
}

int HcclReduceScatter(void *own, void *to, uint64_t count, int type, int op, Comm *comm) {
    char *all = reduce(comm, own, count * comm->ranks, type, op);
    return all ? deliver(to, all, comm->rank * count * SIZES[type], count * SIZES[type]) : NOT_SUPPORTED;
}
