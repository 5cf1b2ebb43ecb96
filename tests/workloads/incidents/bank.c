/* bank PORT FILE: an HTTP server with a pool of workers. "/" is healthy, and each other path has a
 * fault. It reads statements from FILE. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>

#include "../workload.h"

enum {
    WORKERS = 6,
    QUEUE_SIZE = 256,
    BLOCK = 4096,
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t is_filled;
    int sockets[QUEUE_SIZE];
    unsigned added, taken;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .is_filled = PTHREAD_COND_INITIALIZER};

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t rates_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t rates_arrived = PTHREAD_COND_INITIALIZER;
static int statements;

static FRAME void check_signature(void)
{
    BURN(MILLISECOND);
}

static FRAME void read_balance(void)
{
    pthread_mutex_lock(&accounts_lock);
    BURN(MILLISECOND / 100);
    pthread_mutex_unlock(&accounts_lock);
}

static FRAME void transfer(void)
{
    pthread_mutex_lock(&accounts_lock);
    usleep(1000);
    pthread_mutex_lock(&ledger_lock);
    pthread_mutex_unlock(&ledger_lock);
    pthread_mutex_unlock(&accounts_lock);
}

static FRAME void audit(void)
{
    pthread_mutex_lock(&ledger_lock);
    usleep(1000);
    pthread_mutex_lock(&accounts_lock);
    pthread_mutex_unlock(&accounts_lock);
    pthread_mutex_unlock(&ledger_lock);
}

/* The signal has come and gone, and nothing records that. */
static FRAME void fetch_rates(void)
{
    pthread_mutex_lock(&rates_lock);
    pthread_cond_signal(&rates_arrived);
    pthread_cond_wait(&rates_arrived, &rates_lock);
    pthread_mutex_unlock(&rates_lock);
}

static FRAME void convert_currency(void)
{
    pthread_mutex_lock(&accounts_lock);
    fetch_rates();
    pthread_mutex_unlock(&accounts_lock);
}

static FRAME void add_interest(void)
{
    pthread_mutex_lock(&accounts_lock);
    BURN(4 * MILLISECOND);
    pthread_mutex_unlock(&accounts_lock);
}

static FRAME void load_statement(void)
{
    _Alignas(BLOCK) char block[BLOCK];
    CHECK(pread(statements, block, BLOCK, 0) == BLOCK);
}

static FRAME void route(const char *path, unsigned serial)
{
    check_signature();
    if (strcmp(path, "/transfer") == 0)
        (serial % 2 ? transfer : audit)();
    else if (strcmp(path, "/convert") == 0)
        convert_currency();
    else if (strcmp(path, "/interest") == 0)
        add_interest();
    else if (strcmp(path, "/statement") == 0)
        load_statement();
    else
        read_balance();
}

static FRAME int next_job(unsigned *serial)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.taken == queue.added)
        pthread_cond_wait(&queue.is_filled, &queue.lock);
    *serial = queue.taken++;
    int client = queue.sockets[*serial % QUEUE_SIZE];
    pthread_mutex_unlock(&queue.lock);
    return client;
}

static FRAME void *serve(void *unused)
{
    static const char answer[] = "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok";
    for (;;) {
        unsigned serial;
        int client = next_job(&serial);
        char request[512] = "";
        char path[32] = "";
        if (read(client, request, sizeof(request) - 1) > 0 && sscanf(request, "GET %31s", path))
            route(path, serial);
        send(client, answer, strlen(answer), MSG_NOSIGNAL);
        close(client);
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    workload_bound();
    CHECK((statements = open(argv[2], O_RDONLY | O_DIRECT)) >= 0);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(argv[1], NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK(!bind(listener, (struct sockaddr *)&address, sizeof(address)) && !listen(listener, 64));
    for (int index = 0; index < WORKERS; index++)
        CHECK(!pthread_create(&(pthread_t){0}, NULL, serve, NULL));
    for (;;) {
        int client = accept(listener, NULL, NULL);
        pthread_mutex_lock(&queue.lock);
        queue.sockets[queue.added++ % QUEUE_SIZE] = client;
        pthread_cond_signal(&queue.is_filled);
        pthread_mutex_unlock(&queue.lock);
    }
}
