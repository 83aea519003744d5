/* Makes the same known HSA calls inside the range "on" and outside it. */
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <roctx.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                                     \
    do {                                                \
        if (!(call)) {                                  \
            fprintf(stderr, "not true: %s\n", #call);   \
            exit(1);                                    \
        }                                               \
    } while (0)
#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)

struct place {
    hsa_agent_t agent;
    hsa_amd_memory_pool_t pool;
    char *memory;
};

static struct place cpu, gpu;

static hsa_status_t keep_first_pool(hsa_amd_memory_pool_t pool, void *place)
{
    ((struct place *)place)->pool = pool;
    return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t keep_agent(hsa_agent_t agent, void *unused)
{
    struct place *place = cpu.agent.handle ? &gpu : &cpu; /* GPUs come after CPUs */
    place->agent = agent;
    hsa_amd_agent_iterate_memory_pools(agent, keep_first_pool, place);
    return HSA_STATUS_SUCCESS;
}

static void await(hsa_signal_t signal)
{
    CHECK(hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) == 0);
    hsa_signal_store_relaxed(signal, 1);
}

static void run_kernel(hsa_signal_t done)
{
    hsa_queue_t *queue;
    OK(hsa_queue_create(gpu.agent, 128, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, &queue));
    OK(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
    hsa_kernel_dispatch_packet_t *packet = queue->base_address;
    hsa_queue_add_write_index_relaxed(queue, 1);
    packet->completion_signal = done;
    packet->header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    await(done);
    OK(hsa_queue_destroy(queue));
}

static void copy_there_and_back(hsa_signal_t done)
{
    OK(hsa_amd_memory_pool_allocate(gpu.pool, 8192, 0, (void **)&gpu.memory));
    strcpy(cpu.memory, "carried");
    OK(hsa_amd_memory_async_copy(gpu.memory, gpu.agent, cpu.memory, cpu.agent, 4096, 0, NULL, done));
    await(done);
    OK(hsa_amd_profiling_async_copy_enable(false));
    OK(hsa_amd_memory_async_copy(cpu.memory + 4096, cpu.agent, gpu.memory, gpu.agent, 2048, 0, NULL, done));
    await(done);
    CHECK(!strcmp(cpu.memory + 4096, "carried"));

    hsa_pitched_ptr_t to = {gpu.memory, 256, 1024}, from = {cpu.memory, 256, 1024};
    hsa_dim3_t corner = {0, 0, 0}, extent = {64, 4, 2};
    OK(hsa_amd_memory_async_copy_rect(&to, &corner, &from, &corner, &extent, gpu.agent, hsaHostToDevice, 0, NULL, done));
    await(done);
    CHECK(hsa_amd_memory_async_copy(NULL, gpu.agent, cpu.memory, cpu.agent, 1, 0, NULL, done) ==
          HSA_STATUS_ERROR_INVALID_ARGUMENT);
    OK(hsa_amd_memory_pool_free(gpu.memory));
}

int main(void)
{
    const char *ranges[] = {"off", "on", "off"};
    hsa_signal_t done;
    OK(hsa_init());
    OK(hsa_iterate_agents(keep_agent, NULL));
    OK(hsa_signal_create(1, 0, NULL, &done));
    OK(hsa_amd_memory_pool_allocate(cpu.pool, 8192, 0, (void **)&cpu.memory));
    OK(hsa_amd_agents_allow_access(1, &gpu.agent, NULL, cpu.memory));
    for (int i = 0; i < 3; i++) {
        roctxRangePushA(ranges[i]);
        run_kernel(done);
        copy_there_and_back(done);
        roctxRangePop();
    }
    OK(hsa_signal_destroy(done));
    OK(hsa_shut_down());
}
