/* A few of the CUDA runtime's functions, and CUPTI's callbacks and records of them. */
#include "../kernels.h"
#include "machine.h"

#include <cuda_runtime_api.h>
#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { CONTEXT = 1, STREAM = 7, KERNEL_NS = 10000000, COPY_BYTES_A_NS = 10 };

union record {
    CUpti_Activity head;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemset4 fill;
    CUpti_ActivitySynchronization wait;
    CUpti_ActivityUnifiedMemoryCounter2 migration;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool wants_callback[CUPTI_CB_DOMAIN_SIZE][2048], wants_kind[CUPTI_ACTIVITY_KIND_COUNT];
static bool counts_migrations, is_torn_down;
static union record records[MAX_WORK];
static size_t record_count;
static uint32_t correlation, device;
static uint64_t busy_until_ns;

#define WRONG CUPTI_ERROR_INVALID_OPERATION

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data)
{
    if (callback || has_fault("subscribed"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    callback = function;
    *handle = data;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    REQUIRE(callback && !handle && !is_torn_down, WRONG);
    callback = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    REQUIRE(callback && !handle, WRONG);
    wants_callback[domain][id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc requested,
                                           CUpti_BuffersCallbackCompleteFunc completed)
{
    request = requested;
    complete = completed;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    REQUIRE(request && (kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER || counts_migrations),
            WRONG);
    wants_kind[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    REQUIRE(wants_kind[kind], WRONG);
    wants_kind[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *config,
                                           uint32_t count)
{
    REQUIRE(driver_is_started && count && config->enable, CUPTI_ERROR_NOT_INITIALIZED);
    counts_migrations = !has_fault("migrations");
    return counts_migrations ? CUPTI_SUCCESS : CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_WITH_MPS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : buffer;
    *record = (CUpti_Activity *)next;
    return next < buffer + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped)
{
    *dropped = has_fault("dropped") && !context && !stream;
    return CUPTI_SUCCESS;
}

/* Unforced, it keeps a buffer with unfinished work. Forced, that work has no times. */
CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    REQUIRE(!is_torn_down, WRONG);
    pthread_mutex_lock(&lock);
    uint8_t *buffer;
    size_t size, most, used = record_count * sizeof *records;
    if (used && (flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || busy_until_ns < now_ns())) {
        for (union record *record = records; record < records + record_count; record++)
            if (record->head.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
                record->kernel.end > now_ns())
                record->kernel.start = record->kernel.end = 0;
        request(&buffer, &size, &most);
        complete(NULL, 0, memcpy(buffer, records, MIN(used, size)), size, MIN(used, size));
        record_count = 0;
    }
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static void add_record(union record record)
{
    pthread_mutex_lock(&lock);
    if (wants_kind[record.head.kind] && record_count < MAX_WORK)
        records[record_count++] = record;
    pthread_mutex_unlock(&lock);
}

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (callback && wants_callback[domain][id])
        callback(NULL, domain, id, data);
}

static void tear_down(void)
{
    is_torn_down = true;
}

struct call {
    CUpti_CallbackId id;
    uint64_t kept;
    cudaError_t result;
};

static void notify_call(struct call *call, CUpti_CallbackDomain domain, CUpti_ApiCallbackSite site)
{
    notify(domain, call->id,
           &(CUpti_CallbackData){.callbackSite = site,
                                 .functionReturnValue = &call->result,
                                 .correlationData = &call->kept,
                                 .correlationId = correlation});
}

static void start_driver(void)
{
    if (driver_is_started || cuInit(0))
        return;
    atexit(tear_down);
    notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL);
    notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, NULL);
}

static struct call enter(CUpti_CallbackId id)
{
    struct call call = {id, .kept = 0xbad};
    start_driver();
    correlation++;
    notify_call(&call, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_API_ENTER);
    return call;
}

static cudaError_t leave(struct call *call)
{
    notify_call(call, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_API_EXIT);
    return call->result;
}

static struct work queue_work(enum work_kind kind, uint64_t length_ns)
{
    struct gpu_state *gpu = gpu_state((int)device);
    uint64_t soonest_ns = now_ns() + 20000;
    struct work work = {kind, MAX(busy_until_ns, soonest_ns), 0};
    busy_until_ns = work.end_ns = work.begin_ns + length_ns;
    pthread_mutex_lock(&lock);
    if (gpu->work_count < MAX_WORK) {
        gpu->work[gpu->work_count] = work;
        gpu->work_count++;
    }
    pthread_mutex_unlock(&lock);
    return work;
}

static void await_work(void)
{
    while (now_ns() <= busy_until_ns)
        usleep(200);
}

#define PLACED(work)                                                                               \
    .start = (work).begin_ns, .end = (work).end_ns, .deviceId = device, .contextId = CONTEXT,      \
    .streamId = STREAM, .correlationId = correlation

static void launch(const char *name, enum work_kind kind)
{
    struct call call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);
    struct call inner = {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, .kept = 0xbad};
    notify_call(&inner, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_API_ENTER);
    struct work work = queue_work(kind, KERNEL_NS);
    if (!has_fault("silence") || !gpu_state((int)device)->sampler_pid)
        add_record((union record){
            .kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, PLACED(work), .name = name}});
    notify_call(&inner, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_API_EXIT);
    leave(&call);
}

void launch_compute(float *data)
{
    (void)data;
    launch("_Z7computePf", WORK_COMPUTES);
}

void launch_stream(float *data, size_t count)
{
    (void)data, (void)count;
    launch("_Z6streamPfm", WORK_STREAMS);
}

void launch_touch(float *data, size_t count)
{
    launch("_Z5touchPfm", WORK_STREAMS);
    add_record((union record){
        .migration = {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
                      CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                      count * sizeof *data, busy_until_ns - KERNEL_NS,
                      busy_until_ns - KERNEL_NS / 2, .dstId = device, .streamId = STREAM}});
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    REQUIRE(to && from && kind == cudaMemcpyHostToDevice, cudaErrorInvalidValue);
    struct call call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020);
    struct work work = queue_work(WORK_COPIES, bytes / COPY_BYTES_A_NS);
    add_record((union record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                       .bytes = bytes, PLACED(work)}});
    await_work();
    return leave(&call);
}

cudaError_t cudaMemset(void *to, int value, size_t bytes)
{
    REQUIRE(to && !value, cudaErrorInvalidValue);
    struct call call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaMemset_v3020);
    struct work work = queue_work(WORK_STREAMS, 1000);
    add_record((union record){.fill = {CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes, PLACED(work)}});
    return leave(&call);
}

cudaError_t cudaDeviceSynchronize(void)
{
    struct call call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020);
    uint64_t begin_ns = now_ns();
    await_work();
    add_record((union record){.wait = {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                                       CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE,
                                       begin_ns, now_ns(), correlation, CONTEXT, UINT32_MAX, 0}});
    return leave(&call);
}

/* Nothing reads or writes the memory. */
static cudaError_t allocate(CUpti_CallbackId id, void **memory, size_t bytes)
{
    struct call call = enter(id);
    *memory = malloc(bytes);
    return leave(&call);
}

cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    return allocate(CUPTI_RUNTIME_TRACE_CBID_cudaMalloc_v3020, memory, bytes);
}

cudaError_t cudaMallocHost(void **memory, size_t bytes)
{
    return allocate(CUPTI_RUNTIME_TRACE_CBID_cudaMallocHost_v3020, memory, bytes);
}

cudaError_t cudaMallocManaged(void **memory, size_t bytes, unsigned flags)
{
    REQUIRE(flags == cudaMemAttachGlobal, cudaErrorInvalidValue);
    return allocate(CUPTI_RUNTIME_TRACE_CBID_cudaMallocManaged_v6000, memory, bytes);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    start_driver();
    return driver_is_started && !cuDeviceGetCount(count) ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int index)
{
    start_driver();
    device = (uint32_t)index;
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorNoDevice ? "no device" : "an error";
}
