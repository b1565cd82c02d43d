#ifndef IDT_STORE_FLUSH_H
#define IDT_STORE_FLUSH_H

#include <idtally/flush.h>

/* May this counter be flushed to this store? A file without a name takes the store's. */
int idti_flush_pair(idt_counter *counter, idt_store *store);

#endif
