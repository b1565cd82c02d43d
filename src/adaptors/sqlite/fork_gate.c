/* No connection of ours is open across fork.
 *
 * SQLite remembers per process which locks it holds on a file. A child inherits that memory but not the
 * locks, so even a connection that the child opens for itself would go without them, and the parent could
 * delete the write-ahead log under it. So fork waits until no client is at work, and closes them all.
 *
 * `gate` guards the list and `at_work`. A client's database is touched only by the thread that has it at
 * work, or with the gate held while nobody has. */
#include "adaptors/sqlite/client.h"

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static sqlite_client *clients;
static size_t at_work;
static atomic_uint forks_waiting;
static int handler_error;

void idti_sqlite_close(sqlite_client *client) {
    sqlite3_finalize(client->cached);
    sqlite3_close(client->database);
    client->cached = NULL;
    client->database = NULL;
}

static void before_fork(void) {
    pthread_mutex_lock(&gate);
    forks_waiting++;
    while (at_work)
        pthread_cond_wait(&changed, &gate);
    for (sqlite_client *client = clients; client; client = client->next)
        idti_sqlite_close(client);
}

static void in_parent(void) {
    forks_waiting--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&gate);
}

static void in_child(void) {
    forks_waiting = 0;
    pthread_cond_init(&changed, NULL); /* its waiters stayed in the parent */
    pthread_mutex_unlock(&gate);
}

static void install_handlers(void) {
    handler_error = pthread_atfork(before_fork, in_parent, in_child);
}

int idti_sqlite_register(sqlite_client *client) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    if (handler_error)
        return idti_fail_memory();
    pthread_mutex_lock(&gate);
    client->next = clients;
    client->link = &clients;
    if (clients)
        clients->link = &client->next;
    clients = client;
    pthread_mutex_unlock(&gate);
    return IDT_OK;
}

void idti_sqlite_unregister(sqlite_client *client) {
    idti_sqlite_enter(client);
    idti_sqlite_close(client);
    idti_sqlite_leave(client);
    pthread_mutex_lock(&gate);
    *client->link = client->next;
    if (client->next)
        client->next->link = client->link;
    pthread_mutex_unlock(&gate);
}

void idti_sqlite_enter(sqlite_client *client) {
    if (client->at_work)
        return;
    pthread_mutex_lock(&gate);
    while (forks_waiting)
        pthread_cond_wait(&changed, &gate);
    client->at_work = true;
    at_work++;
    pthread_mutex_unlock(&gate);
}

void idti_sqlite_leave(sqlite_client *client) {
    pthread_mutex_lock(&gate);
    client->at_work = false;
    if (!--at_work && forks_waiting)
        pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&gate);
}

bool idti_sqlite_fork_waits(void) {
    return forks_waiting;
}
