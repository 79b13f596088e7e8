#include "os/blocks.h"

#include <sys/mman.h>

#include "base/sanitizer.h"

enum { SPARE_BLOCKS = 8 }; /* lets a steady stream of blocks go without mmap and page faults */

static void *_Atomic spare[SPARE_BLOCKS];

void *cml_mapping_new(size_t size)
{
    race_ignore_begin();
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    race_ignore_end();
    if (mapping == MAP_FAILED)
        return NULL;
    IF_ADDRESS_SANITIZER(__lsan_register_root_region(mapping, size));
    return mapping;
}

void cml_mapping_free(void *mapping, size_t size)
{
    IF_ADDRESS_SANITIZER(ASAN_UNPOISON_MEMORY_REGION(mapping, size); __lsan_unregister_root_region(mapping, size));
    munmap(mapping, size);
}

void *cml_block_new(void)
{
    for (size_t i = 0; i < SPARE_BLOCKS; i++) {
        void *block = load_relaxed(&spare[i]) ? atomic_exchange(&spare[i], NULL) : NULL;
        if (block) {
            IF_ADDRESS_SANITIZER(ASAN_UNPOISON_MEMORY_REGION(block, BLOCK_SIZE));
            return block;
        }
    }
    return cml_mapping_new(BLOCK_SIZE);
}

void cml_block_free(void *block)
{
    IF_ADDRESS_SANITIZER(ASAN_POISON_MEMORY_REGION(block, BLOCK_SIZE));

    for (size_t i = 0; i < SPARE_BLOCKS; i++) {
        void *empty = NULL;
        if (!load_relaxed(&spare[i]) && atomic_compare_exchange_strong(&spare[i], &empty, block))
            return;
    }
    cml_mapping_free(block, BLOCK_SIZE);
}
