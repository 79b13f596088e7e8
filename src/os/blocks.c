#include "os/blocks.h"

#include <sys/mman.h>

#include "base/sanitizer.h"

enum { SPARE_BLOCKS = 8 }; /* lets a steady stream of blocks go without mmap and page faults */

static void *_Atomic spare[SPARE_BLOCKS];

void *cml_block_new(void)
{
    for (size_t i = 0; i < SPARE_BLOCKS; i++) {
        void *block = load_relaxed(&spare[i]) ? atomic_exchange(&spare[i], NULL) : NULL;
        if (block) {
            IF_ADDRESS_SANITIZER(ASAN_UNPOISON_MEMORY_REGION(block, BLOCK_SIZE));

            return block;
        }
    }
    race_ignore_begin();
    void *block = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    race_ignore_end();
    if (block == MAP_FAILED)
        return NULL;
    IF_ADDRESS_SANITIZER(__lsan_register_root_region(block, BLOCK_SIZE));
    return block;
}

void cml_block_free(void *block)
{
    IF_ADDRESS_SANITIZER(ASAN_POISON_MEMORY_REGION(block, BLOCK_SIZE));

    for (size_t i = 0; i < SPARE_BLOCKS; i++) {
        void *empty = NULL;
        if (!load_relaxed(&spare[i]) && atomic_compare_exchange_strong(&spare[i], &empty, block))
            return;
    }
    IF_ADDRESS_SANITIZER(ASAN_UNPOISON_MEMORY_REGION(block, BLOCK_SIZE);
                         __lsan_unregister_root_region(block, BLOCK_SIZE));
    munmap(block, BLOCK_SIZE);
}
